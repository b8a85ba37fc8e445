// The frame around every page, and which page an address stands for.
import { currentAddress } from "./address.js";
import { ApiError, endSession, get, isAdmin, reviewSession, send, session } from "./api.js";
import { button, empty, failure, fill, h, heading, loading } from "./dom.js";
import { ask } from "./parts/dialog.js";
import { repeat } from "./tasks.js";
import { showAccount, showTokens } from "./views/account.js";
import { showAlerts } from "./views/alerts.js";
import { showBoard, showBoards, showFirstBoard } from "./views/boards.js";
import { showCompare } from "./views/compare.js";
import { showDevice } from "./views/device.js";
import { showDevices } from "./views/devices.js";
import { showFleetMap } from "./views/fleet-map.js";
import { showGateways } from "./views/gateways.js";
import { showLogin } from "./views/login.js";
import { showOperations } from "./views/operations.js";
import { showOverview } from "./views/overview.js";
import { showUsers } from "./views/users.js";

/** @typedef {(root: HTMLElement, page: AbortSignal, query: URLSearchParams) => unknown} View */

/** @type {{path: string, title?: string, show: View, forAdmins?: boolean}[]} */
const PAGES = [
  { path: "overview", title: "Overview", show: showOverview },
  { path: "boards", title: "Boards", show: showBoards },
  { path: "devices", title: "Devices", show: showDevices },
  { path: "map", title: "Map", show: showFleetMap },
  { path: "compare", title: "Compare", show: showCompare },
  { path: "alerts", title: "Alerts", show: showAlerts },
  { path: "gateways", title: "Gateways", show: showGateways },
  { path: "users", title: "Users", show: showUsers, forAdmins: true },
  { path: "operations", title: "Operations", show: showOperations, forAdmins: true },
  { path: "account", show: showAccount },
];
const REVIEW_PAUSE = 5000;
const DARK = matchMedia("(prefers-color-scheme: dark)");

let page = new AbortController();

const isDark = () => (localStorage.theme ?? (DARK.matches ? "dark" : "light")) === "dark";

function switchTheme() {
  localStorage.theme = isDark() ? "light" : "dark";
  route();
}

async function logOut() {
  const end = async () => {
    // Another tab may have logged in anew.
    session.me = await get(["me"]);
    await send("POST", ["logout"]);
    endSession();
  };
  await end().catch(() => session.me && ask({
    title: "You are still logged in", text: "ringstore did not answer.", action: "Log out",
    submit: end }));
}

/** @param {string} path @param {HTMLElement} main */
function bar(path, main) {
  /** @param {string} to @param {string} [title] */
  const link = (to, title) =>
    h("a", { href: `#/${to}`, "aria-current": to === path && "page" }, title);
  return h("header", {},
    button("Skip to the content", () => main.focus(), { class: "skip" }),
    h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "ringstore"),
    h("nav", { "aria-label": "Pages" }, ...PAGES
      .filter((entry) => entry.title && (isAdmin() || !entry.forAdmins))
      .map((entry) => link(entry.path, entry.title))),
    h("div", { class: "self" }, link("account", session.me?.user),
      button(isDark() ? "Light" : "Dark", switchTheme, { class: "quiet" }),
      button("Log out", logOut, { class: "quiet" })));
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {string} [news] about the session */
function route(news) {
  page.abort();
  page = new AbortController();
  document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
  const main = h("main", { tabindex: -1 });
  const banner = news && h("p", { class: "banner", role: "alert" }, news);
  if (!session.me) {
    fill(document.body, banner, main);
    showLogin(main, () => route());
    return;
  }
  const { path: address, query } = currentAddress();
  const [path, ...rest] = (address || (isAdmin() ? "overview" : "boards")).split("/");
  const id = decoded(rest.join("/"));
  const entry = PAGES.find((candidate) => candidate.path === path);
  fill(document.body, bar(path, main), banner, main);
  repeat(REVIEW_PAUSE, page.signal, () => reviewSession().catch(() => false));
  if (entry?.forAdmins && !isAdmin()) {
    fill(main, heading(entry.title ?? ""), empty("Only admins see this page"));
  } else if (path === "devices" && id) showDevice(main, page.signal, id);
  else if (path === "boards" && id) showBoard(main, page.signal, id);
  else if (path === "boards" && !address) showFirstBoard(main, page.signal);
  else if (path === "users" && id) showTokens(main, page.signal, id);
  else if (entry) entry.show(main, page.signal, query);
  else fill(main, heading("Not found"), empty("There is no such page", "Choose one above."));
}

async function start() {
  fill(document.body, loading());
  try {
    session.me = await get(["me"]);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) {
      fill(document.body, failure(error, start));
      return;
    }
  }
  route();
}

session.onChange = route;
addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
});
DARK.addEventListener("change", () => route());
start();
