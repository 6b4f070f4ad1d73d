// Light or dark, as the host's document has it: Gradio, JupyterLab or VS Code.

const DARK = '.dark, [data-jp-theme-light="false"], .vscode-dark';

/** @typedef {(name: string) => string} Palette */

/** @type {Panel} */
export function followTheme(root, { store, signal }) {
  const update = () => {
    const theme = document.body.matches(DARK) ? "dark" : "light";
    root.dataset.theme = theme;
    store.set({ theme });
  };
  const observer = new MutationObserver(update);
  observer.observe(document.body, { attributes: true });
  signal.addEventListener("abort", () => observer.disconnect());
  update();
}

/**
 * The theme's colours by the names of their CSS variables, for canvases and charts.
 * @param {HTMLElement} element
 * @returns {Palette}
 */
export function palette(element) {
  const style = getComputedStyle(element);
  return (name) => style.getPropertyValue(`--dp-${name}`).trim();
}
