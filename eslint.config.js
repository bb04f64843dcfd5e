import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", ".deps/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-shadow": "error" } },
  { files: ["tools/ranklap/page/**"], languageOptions: { globals: globals.browser } },
  // Tests run in Node.js, and hand some of their functions to the browser.
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
