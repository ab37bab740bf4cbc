import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

// The scripts of release 0.1.0 are not linted. Do not add files to this list.
const RELEASED_SCRIPTS = [
  "dashboards/pages/{camera,chart,classifier,dashboard,dom,events,examination,graph}.js",
  "dashboards/pages/{measures,preview,prompt,sender,session,signals,teach}.js",
  "fleet/pages/{attention,detail,inviting,tile,wall}.js",
];

export default defineConfig([
  globalIgnores([...RELEASED_SCRIPTS, "tests/released/", ".venv*/", ".peers/", "build/", "results/"]),
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
]);
