import js from "@eslint/js";
import globals from "globals";

// The paths start at the repository's root, where package.json runs ESLint.
export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-shadow": "error" } },
  { files: ["tools/ranklap/page/**"], languageOptions: { globals: globals.browser } },
  // Tests run in Node.js, and hand some of their functions to the browser.
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
