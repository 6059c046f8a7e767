import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  build: {
    outDir: "../engine/latchwork/server/static",
    emptyOutDir: true,
    // The content security policy allows no font in a data: URL.
    assetsInlineLimit: 0,
    // The first versions with light-dark(), which the themes rest on.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    // One file, served from the user's own machine, so its size matters little.
    chunkSizeWarningLimit: 2000,
    license: { fileName: "assets/licenses.txt" },
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": "http://127.0.0.1:8700" } },
});
