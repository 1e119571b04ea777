// Labels only ever reach the page through append(), which keeps them text.
const byId = (id) => document.getElementById(id);
const state = { key: "", task: "discover", favourites: new Map(), user: null, likings: [], similarTo: null, found: [] };
const nameOf = (item) => item.title ?? String(item.item);
const brief = (name) => name.split(" (")[0] || name;  // without a year or another title

function element(tag, attributes, ...children) {
  const node = Object.assign(document.createElement(tag), attributes);
  node.append(...children.filter((child) => child !== null));
  return node;
}

async function ask(path, body) {
  const headers = { "Content-Type": "application/json", ...(state.key && { Authorization: `Bearer ${state.key}` }) };
  const response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  byId("unlock").hidden = response.status !== 401;
  byId("main").hidden = response.status === 401;
  const answer = await response.json();
  if (response.status === 401) byId("key").focus();
  if (!response.ok) throw new Error(response.status !== 401 ? answer.detail : state.key && "That is not the key.");
  return answer;
}

// Wraps a request and its drawing, so that a slow answer never replaces a newer one.
function latest(request, draw) {
  let turn = 0;
  return async () => {
    const own = ++turn;
    try {
      const answer = await request();
      if (own !== turn) return;
      byId("problem").textContent = "";
      draw(answer);
    } catch (error) {
      if (own === turn) byId("problem").textContent = error instanceof TypeError ? "The server does not answer." : error.message;
    }
  };
}

// Redrawing a list must not drop the keyboard's place in it.
function redraw(list, lines) {
  const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...lines);
  const buttons = list.querySelectorAll("button");
  if (place >= 0) (buttons[place] ?? buttons[buttons.length - 1] ?? byId("title")).focus();
}

function toggle(item) {
  if (!state.favourites.delete(item.item)) state.favourites.set(item.item, item);
  state.similarTo = null;
  drawFound();
  return show();
}

async function browse(item) {
  state.similarTo = item;
  await show();
  byId("title").focus();
}

function filled(share) {
  const part = element("span", {});
  part.style.width = `${100 * Math.max(share, 0)}%`;
  return part;
}

function line(item, why = null, best = 0) {
  const name = nameOf(item), liked = state.favourites.has(item.item);
  return element("li", {},
    item.rank ? element("span", { className: "rank" }, String(item.rank)) : null,
    element("span", { className: "name", dir: "auto" }, name),
    best > 0 ? element("span", { className: "bar", title: `Score ${item.score.toPrecision(3)}` }, filled(item.score / best)) : null,
    element("button", { className: "quiet", ariaLabel: `Items similar to ${name}`, onclick: () => browse(item) }, "Similar"),
    element("button", { className: "like", ariaLabel: `Like ${name}`, ariaPressed: liked, onclick: () => toggle(item) },
      liked ? "Liked" : "Like"),
    why && element("div", { className: "why" }, why));
}

function reasonFor(item) {
  if (!item.reasons) return null;
  const names = item.reasons
    .filter((reason) => reason.contribution > 0 && !["everything else", "re-ranking"].includes(reason.name))
    .filter((reason, at, all) => at < 2 && reason.contribution > all[0].contribution / 4)
    .map((reason) => brief(reason.name));
  if (item.source === "popular" || names[0] === "popularity") return "Popular with everyone";
  if (state.task !== "discover") return names.join("; ").replace(/^./, (first) => first.toUpperCase()) || null;
  return names.length ? `${item.source === "content" ? "New, and like" : "Because of"} ${names.join(" and ")}` : null;
}

function drawFound() {
  redraw(byId("found"), state.found.map((item) => line(item)));
}

const search = latest(
  () => ask(`items?${new URLSearchParams({ q: byId("search").value, k: 8 })}`),
  ({ items }) => {
    state.found = items;
    const isBlank = !byId("search").value.trim();
    byId("found-note").textContent = isBlank ? "Most popular" : items.length ? "Enter likes the first" : "Nothing matches";
    drawFound();
  });

function chip(text, remove) {
  return element("li", {}, element("button", { ariaLabel: `Remove ${text}`, onclick: remove }, text));
}

function drawResults({ items }) {
  const { user, similarTo, favourites, likings } = state;
  const isBlank = user === null && !favourites.size;
  byId("title").textContent = similarTo ? `Similar to ${nameOf(similarTo)}`
    : user !== null ? `Recommended for user ${user}` : isBlank ? "Popular, until you pick something" : "Recommended for you";
  byId("back").hidden = !similarTo;
  byId("note").textContent = !items.length ? "Nothing to list."
    : user !== null && !similarTo && likings.length ? `Likes ${likings.map((item) => brief(nameOf(item))).join(" · ")}` : "";
  redraw(byId("chosen"), similarTo ? [] : [
    ...(user === null ? [] : [chip(`User ${user}`, () => { state.user = null; show(); })]),
    ...[...favourites.values()].map((item) => chip(brief(nameOf(item)), () => toggle(item)))]);
  // Scores of different sources are not on one scale.
  const best = (item) => (item.source === items[0].source ? items[0].score : 0);
  redraw(byId("results"), items.map((item) => line(item, isBlank ? null : reasonFor(item), best(item))));
}

const show = latest(
  () => (state.similarTo
    ? ask("similar", { item: state.similarTo.item })
    : ask("recommend", { user: state.user, history: [...state.favourites.keys()], explain: true })),
  drawResults);

const lookUp = latest(
  async () => {
    const user = byId("user").value.trim();
    return { user, likings: (await ask(`likings?${new URLSearchParams({ user, k: 6 })}`)).items };
  },
  (found) => {
    Object.assign(state, found, { similarTo: null, favourites: new Map() });
    drawFound();
    show();
  });

const start = latest(
  () => ask("model"),
  ({ model, task, users, items }) => {
    state.task = task;
    byId("about").textContent = `${model.split("(")[0]} · ${users.toLocaleString()} users · ${items.toLocaleString()} items`;
    byId("search").focus();
    search();
    show();
  });

byId("search").oninput = search;
byId("search").onkeydown = async (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  await search();
  if (state.found.length && !state.favourites.has(state.found[0].item)) toggle(state.found[0]);
  byId("search").select();
};
byId("back").onclick = () => browse(null);
byId("lookup").onsubmit = (event) => { event.preventDefault(); lookUp(); };
byId("unlock").onsubmit = (event) => { event.preventDefault(); state.key = byId("key").value; start(); };
start();
