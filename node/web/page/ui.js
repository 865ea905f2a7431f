// The parts that views are made of.

export { button, copyButton, link } from "./ui/buttons.js";
export { ask, confirm, dialog } from "./ui/dialogs.js";
export { explain, failure } from "./ui/failures.js";
export { check, field, form } from "./ui/forms.js";
export { icon } from "./ui/icons.js";
export { avatar, badge, callout, empty, facts, header, section, table, tabs } from "./ui/layout.js";
export { live } from "./ui/live.js";
export { personPicker } from "./ui/people.js";
export { go, href } from "./ui/routes.js";
export { copyable, handOver } from "./ui/sharing.js";
export { toast } from "./ui/toasts.js";
export { count, short, size, time } from "./ui/words.js";
