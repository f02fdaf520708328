// Requests to the daemon, and who makes them.

/** Behind a proxy, another angd may have the same origin. */
export const TOKEN = `token ${location.pathname}`;

/** @returns {Record<string, string>} */
export function credentials() {
  const token = sessionStorage.getItem(TOKEN);
  // A header holds bytes, and the daemon compares those of UTF-8.
  return token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
}

/** @param {string} text */
export function sentence(text) {
  const start = text.startsWith("angd") ? "a" : text.charAt(0).toUpperCase();
  return `${start}${text.trim().slice(1)}${/[.?]\s*$/.test(text) ? "" : "."}`;
}

/**
 * @param {string} address
 * @param {object} body
 * @returns {Promise<{ ok: boolean, status: number, text: string }>}
 */
export async function post(address, body) {
  try {
    const headers = { ...credentials(), "Content-Type": "application/json" };
    const response = await fetch(address, { method: "POST", headers, body: JSON.stringify(body) });
    return { ok: response.ok, status: response.status, text: await response.text() };
  } catch {
    return { ok: false, status: 0, text: "angd did not answer, so it may not have done this" };
  }
}
