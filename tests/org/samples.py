"""What the tests of Org share: the ways a file is saved, and generators of files and of hostile text."""

import codecs

from hypothesis import strategies as st

SAVED = {
    "lf": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}

LINES = [
    "* One",
    "** TODO [#A] Två :a:家:",
    "*** DONE COMMENT Three\t:b:  ",
    "* WAIT Meet at 10:30",
    "*bold*",
    " * item",
    "SCHEDULED: <2030-01-01 Tue>",
    ":PROPERTIES:\n:ID: x\n:END:",
    "  :properties:\n  :Key:   old  \n  :KEY+: more\n  :OTHER:\n  :end:",
    ":PROPERTIES:",
    ":LOGBOOK:\n- first\n:END:",
    ":END:",
    "#+todo: WAIT(w) | DONE",
    "#+filetags: :f:",
    "# comment",
    "#+begin_src sh",
    "#+end_src",
    "#+name: t\n| a | é |\n|---+---|\n| 1 |  |",
    "|x|y",
    "Text with [[id:x][a link]].",
    "",
]

# Each is structure, or code, to Org or to Emacs.
TRICKS = [
    *LINES,
    "at 10:30:",
    *(
        "\n",
        "\r",
        "\r\n",
        "\f",
        "\v",
        "\x85",
        "\u2028",
        " ",
        "\t",
        "\0",
        "\x1b[2J",
        "\ufeff",
        "\u200b",
        "\u202e",
    ),
    *(
        "TODO ",
        "WAIT ",
        "NEXT ",
        "[#A]",
        "COMMENT ",
        " :tag:",
        ":",
        "* ",
        "|",
        ":ID: mine",
        "\n: ",
        "[",
        "]",
        "\\",
    ),
    *(
        "[[elisp:(f)]]",
        "id:x",
        "shell:ls",
        "<%%(f)>",
        "%%(f)",
        "{{{m}}}",
        "src_sh{ls}",
        "call_f()",
        "<<<r>>>",
    ),
    *("-*- eval: (f) -*-", "Local Variables:\neval: (f)\nEnd:", "#+SETUPFILE: x", "[fn::x]", "@@html:x@@"),
    '#+begin_src lisp\n(permit all "Yes." :when true)\n#+end_src',
]

texts = st.builds(
    lambda lines, end: "\n".join(lines) + end,
    st.lists(st.sampled_from(LINES), max_size=12),
    st.sampled_from(["", "\n"]),
)
files = st.builds(lambda text, way: SAVED[way](text), texts, st.sampled_from(list(SAVED)))
hostile = st.lists(st.sampled_from(TRICKS) | st.text(max_size=3), max_size=8).map("".join)


def outline(document):
    return [
        {"line": e.line, "level": e.level, "todo": e.todo, "title": e.title, "tags": list(e.tags), "id": e.id}
        for e in document.headings
    ]
