// Keeps a page current. The socket names topics; regions that follow one are fetched again.

const TOPICS = ["config", "channel", "turn", "sender", "conversation", "records"];
const stale = new Set();
let working = false;
let wake = () => {};

/** A WebSocket that opens again when it drops. Returns a function that gives the current one. */
export function connect(path, { open, message, close }) {
  let socket;
  let failures = 0;
  const dial = () => {
    socket = new WebSocket(location.origin.replace("http", "ws") + path);
    socket.onopen = () => {
      failures = 0;
      open();
    };
    socket.onmessage = (event) => message(event.data);
    socket.onclose = () => {
      close(++failures);
      setTimeout(dial, Math.min(500 * 2 ** failures, 15000));
    };
  };
  dial();
  return () => socket;
}

/** Makes `old` look like `fresh`, keeping focus, scroll positions, open folds and typed text. */
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.classList.contains("htmx-request")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const named = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (ids.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let cursor = old.firstChild;
  for (const node of wanted) {
    const alike = cursor?.nodeName === node.nodeName && !cursor.id ? cursor : null;
    const match = node.id ? named.get(node.id) : alike;
    if (match && match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match ?? node, cursor);
    if (match) morph(match, node);
  }
  while (cursor) {
    const surplus = cursor;
    cursor = cursor.nextSibling;
    surplus.remove();
  }
}

/** Runs a change, and keeps a list that showed its end at its end. */
export function pinned(change) {
  const atEnd = [...document.querySelectorAll("[data-pinned]")].filter(
    (list) => list.scrollHeight - list.scrollTop - list.clientHeight < 60,
  );
  change();
  for (const list of atEnd) list.scrollTop = list.scrollHeight;
}

const regions = (topics) =>
  [...document.querySelectorAll("[data-live]")].filter((region) =>
    region.dataset.live.split(" ").some((topic) => topics.includes(topic)),
  );

/** In place, since loading the error page would cut off a navigation that is under way. */
function showGone(page) {
  const notice = document.createElement("div");
  notice.className = "empty bare";
  notice.setAttribute("role", "alert");
  notice.innerHTML = `<h1>This is no longer here</h1>
    <p>It was erased or deleted, or you may no longer see it.</p>
    <a class="button" href="/">Back to the overview</a>`;
  const main = document.getElementById("main");
  main.className = "";
  main.replaceChildren(notice);
  document.title = page.title;
}

async function fetchRegions(topics) {
  if (!regions(topics).length) return;
  const address = location.href;
  const response = await fetch(address);
  if (response.redirected) return location.reload();
  const gone = [403, 404].includes(response.status);
  if (!(response.ok || gone) || address !== location.href) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (gone) return showGone(page);
  pinned(() => {
    for (const region of regions(topics)) {
      const fresh = page.getElementById(region.id);
      if (region.querySelector(".htmx-request:not([hx-target])")) {
        // What is waiting must stay to hear its answer, so the region's turn comes again.
        for (const topic of topics) stale.add(topic);
      } else if (fresh) {
        morph(region, fresh);
        htmx.process(region);
      }
    }
  });
  document.dispatchEvent(new Event("hermit:refreshed"));
}

async function work() {
  if (working) return;
  working = true;
  while (stale.size && !document.hidden) {
    const topics = [...stale];
    const began = performance.now();
    stale.clear();
    for (const topic of topics) document.body.dispatchEvent(new Event(`live:${topic}`));
    await fetchRegions(topics).catch(() => {});
    // Resting many times as long as that took leaves a busy server to its replies.
    const rest = Math.min(Math.max(20 * (performance.now() - began), 500), 5000);
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, rest);
    });
  }
  working = false;
}

function heard(topics) {
  for (const topic of topics.includes("erased") ? [...topics, ...TOPICS] : topics) stale.add(topic);
  work();
}

/** At once, for what the operator has just done. */
export function refresh() {
  wake();
  heard(TOPICS);
}

const offline = document.getElementById("offline");
document.addEventListener("visibilitychange", work);
connect("/ws/live", {
  open() {
    offline.hidden = true;
    heard(TOPICS); // whatever happened before the socket opened
  },
  message: (topics) => heard(topics.split(" ")),
  close(failures) {
    offline.hidden = failures < 2;
    if (failures > 1) heard(TOPICS); // a proxy that drops sockets still gets fresh pages
  },
});
