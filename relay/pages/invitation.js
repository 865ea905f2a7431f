// The link, ready to copy. `navigator.clipboard` is absent without https, where the older way still works.

const [copying, copy, copied] = ["copying", "copy", "copied"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);
const field = /** @type {HTMLInputElement} */ (document.getElementById("link"));

field.value = location.href;
copying.hidden = false;
copy.addEventListener("click", async () => {
  field.select();
  const done = await navigator.clipboard?.writeText(field.value).then(
    () => true,
    () => false,
  );
  copied.textContent =
    done || document.execCommand("copy") ? "Copied." : "It is selected: copy it as you would any text.";
});
