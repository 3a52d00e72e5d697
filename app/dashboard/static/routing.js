// Every view has an address: #/course/view/id?choices
import { query } from "./api.js";

export const link = (parts, choices = {}) =>
  `#/${parts.map(encodeURIComponent).join("/")}${query(choices)}`;

export function currentRoute() {
  const [path, search] = location.hash.slice(2).split("?");
  const choices = Object.fromEntries(new URLSearchParams(search));
  try {
    return { parts: path.split("/").filter(Boolean).map(decodeURIComponent), choices };
  } catch {
    return { parts: [], choices };
  }
}

// Changes choices in the address without adding to the browser's history.
export function choose(changes) {
  const { parts, choices } = currentRoute();
  location.replace(link(parts, { ...choices, ...changes }));
}
