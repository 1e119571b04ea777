// The address holds the whole view, so reload, Back and links all work. Labels only ever reach the page through
// append(), which keeps them text.
const byId = (id) => document.getElementById(id);
const address = () => new URLSearchParams(location.hash.slice(1));
const known = new Map();  // every item met so far, by its id as text
const state = { about: null, found: [] };
const FEW_LIKINGS = 6;

const idOf = (item) => String(item.item);
const brief = (name) => name.split(" (")[0] || name;  // without a year or another title

function nameOf(id) {
  const title = known.get(id)?.title;
  if (!title) return id;
  return [...known].some(([other, item]) => other !== id && item.title === title) ? `${title} #${id}` : title;
}

function element(tag, attributes, ...children) {
  const node = Object.assign(document.createElement(tag), attributes);
  node.append(...children.filter((child) => child !== null));
  return node;
}

// A click redraws the list, so the second of a double click would land on another item.
const button = (text, attributes, action) =>
  element("button", { ...attributes, onclick: (event) => event.detail > 1 || action() }, text);

async function ask(path, body) {
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const request = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(path, { ...request, signal: AbortSignal.timeout(60_000) }).catch(() => {
    throw new Error("The server does not answer.");
  });
  byId("unlock").hidden = response.status !== 401;
  byId("main").hidden = response.status === 401;
  if (response.status === 401) {
    byId("key").focus();
    throw new Error(key ? "That is not the key." : "");
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok || !answer) throw new Error(answer?.detail ?? `The server could not answer (${response.status}).`);
  if (Array.isArray(answer.items)) answer.items.forEach((item) => known.set(idOf(item), item));
  return answer;
}

// Wraps a request and its drawing, so that a slow answer never replaces a newer one, and a failure leaves no stale
// list. The result says whether it drew.
function latest(list, request, draw) {
  let turn = 0, problem = "";
  return async () => {
    const own = ++turn;
    list.ariaBusy = true;
    const outcome = await request().catch((error) => error);
    if (own !== turn) return false;
    list.ariaBusy = false;
    const hasFailed = outcome instanceof Error;
    if (hasFailed || byId("problem").textContent === problem) {
      byId("problem").textContent = problem = hasFailed ? outcome.message : "";
    }
    draw(hasFailed ? null : outcome);
    return !hasFailed;
  };
}

// Redrawing a list must not drop the keyboard's place in it.
function redraw(list, lines) {
  const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...lines);
  const buttons = list.querySelectorAll("button");
  if (place >= 0) (buttons[place] ?? buttons[buttons.length - 1] ?? byId("title")).focus();
}

function go(change) {
  const next = address();
  change(next);
  history.pushState(null, "", `#${next}`);
  return show();
}

const toggle = (name, value) => go((next) => (next.has(name, value) ? next.delete(name, value) : next.append(name, value)));

async function browse(id) {
  await go((next) => (id === null ? next.delete("similar") : next.set("similar", id)));
  byId("title").focus();
}

function bar(share, score) {
  const part = element("span", {});
  part.style.width = `${100 * Math.max(share, 0)}%`;
  return element("span", { className: "bar", title: `Score ${score.toPrecision(3)}` }, part);
}

function line(item, why = null, best = 0) {
  const id = idOf(item), name = nameOf(id), liked = address().has("like", id);
  return element("li", {},
    item.rank ? element("span", { className: "rank" }, String(item.rank)) : null,
    element("span", { className: "name", dir: "auto" }, name),
    best > 0 ? bar(item.score / best, item.score) : null,
    button("Similar", { className: "quiet", ariaLabel: `Items similar to ${name}` }, () => browse(id)),
    button(liked ? "Liked" : "Like", { className: "like", ariaLabel: `Like ${name}`, ariaPressed: liked }, () => toggle("like", id)),
    why && element("div", { className: "why" }, why));
}

function reasonFor(item) {
  if (!item.reasons) return null;
  const names = item.reasons
    .filter((reason) => reason.contribution > 0 && !["everything else", "re-ranking"].includes(reason.name))
    .filter((reason, at, all) => at < 2 && reason.contribution > all[0].contribution / 4)
    .map((reason) => brief(reason.name));
  if (item.source === "popular" || names[0] === "popularity") return "Popular with everyone";
  if (state.about.task !== "discover") return names.join("; ").replace(/^./, (first) => first.toUpperCase()) || null;
  return names.length ? `${item.source === "content" ? "Looks like" : "Because of"} ${names.join(" and ")}` : null;
}

const drawFound = () => redraw(byId("found"), state.found.map((item) => line(item)));

const search = latest(byId("found"),
  () => ask(`items?${new URLSearchParams({ q: byId("search").value, k: 8 })}`),
  (answer) => {
    state.found = answer?.items ?? [];
    const isBlank = !byId("search").value.trim();
    byId("found-note").textContent = !answer ? "" : isBlank ? "Most popular" : state.found.length ? "Enter likes the first" : "Nothing matches";
    drawFound();
  });

// A filter is column=value, or for numbers and dates column=low..high.
function rulesOf(view) {
  const where = {};
  for (const filter of view.getAll("where")) {
    const [, column, value] = filter.match(/^([^=]*)=?(.*)$/s);
    const [min, max] = value.split("..");
    const isRange = max !== undefined && state.about.attributes[column] === null;
    where[column] = isRange ? { min: min || null, max: max || null } : [value, ...(Array.isArray(where[column]) ? where[column] : [])];
  }
  return { where, diversity: Number(view.get("diversity")) };
}

async function listsOf(view) {
  const user = view.get("user"), item = view.get("similar"), history = view.getAll("like");
  const unnamed = [...history, ...view.getAll("similar")].filter((id) => !known.has(id));
  const [ranked, likings] = await Promise.all([
    item === null ? ask("recommend", { user, history, explain: true, ...rulesOf(view) }) : ask("similar", { item, ...rulesOf(view) }),
    user === null || item !== null ? null : ask(`likings?${new URLSearchParams({ user, k: view.has("all") ? 1000 : FEW_LIKINGS })}`),
    unnamed.length && ask(`items?${new URLSearchParams(unnamed.map((id) => ["id", id]))}`)]);
  return { items: ranked.items, likings };
}

function drawLikings({ items, total }) {
  const names = items.map((item) => brief(nameOf(idOf(item)))).join(" · ");
  byId("note").append(total ? `Likes ${total.toLocaleString()}: ${names} ` : "Likes nothing yet.");
  if (total > FEW_LIKINGS) {
    byId("note").append(button(address().has("all") ? "Show fewer" : "Show all", { className: "quiet" }, () => toggle("all", "")));
  }
}

function drawResults(answer) {
  const view = address(), user = view.get("user"), similar = view.get("similar"), items = answer?.items ?? [];
  const isBlank = user === null && !view.has("like");
  const chip = (name, value, text) => element("li", {}, button(text, { ariaLabel: `Remove ${text}` }, () => toggle(name, value)));
  byId("title").textContent = similar !== null ? `Similar to ${nameOf(similar)}`
    : user !== null ? `Recommended for user ${user}` : isBlank ? "Popular, until you pick something" : "Recommended for you";
  byId("back").hidden = similar === null;
  byId("diversity").value = view.get("diversity") ?? 0;
  redraw(byId("chosen"), [
    ...view.getAll("user").map((id) => chip("user", id, `User ${id}`)),
    ...view.getAll("like").map((id) => chip("like", id, nameOf(id))),
    ...view.getAll("where").map((filter) => chip("where", filter, filter.replace("=", ": ")))]);
  byId("note").replaceChildren(answer && !items.length ? "Nothing to list. " : "");
  if (!answer) byId("note").append(button("Try again", { className: "quiet" }, show));
  if (answer?.likings) drawLikings(answer.likings);
  // Scores of different sources are not on one scale.
  const best = (item) => (item.source === items[0].source ? Math.max(...items.filter((each) => each.source === item.source).map((each) => each.score)) : 0);
  redraw(byId("results"), items.map((item) => line(item, isBlank ? null : reasonFor(item), best(item))));
  drawFound();
}

const show = latest(byId("results"), () => listsOf(address()), drawResults);

function drawChoices() {
  const choices = state.about.attributes[byId("column").value];
  byId("choices").replaceChildren(...(choices ?? []).map((value) => element("option", { value })));
  byId("value").placeholder = choices ? choices[0] : "low..high";
}

const start = latest(byId("main"), () => ask("model"), (about) => {
  if (!about) return;
  state.about = about;
  byId("about").textContent = `${about.model.split("(")[0]} · ${about.users.toLocaleString()} users · ${about.items.toLocaleString()} items`;
  byId("column").replaceChildren(...Object.keys(about.attributes).map((value) => element("option", { value }, value)));
  byId("filter").hidden = !byId("column").length;
  drawChoices();
  byId("search").focus();
  search();
  show();
});

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => { event.preventDefault(); action(); };
}

byId("search").oninput = search;
byId("search").onkeydown = async (event) => {
  if (event.key !== "Enter" || event.isComposing || event.repeat || !byId("search").value.trim()) return;
  if (!await search() || !state.found.length) return;  // a later search has taken its place
  if (!address().has("like", idOf(state.found[0]))) toggle("like", idOf(state.found[0]));
  byId("search").select();
};
byId("back").onclick = () => browse(null);
byId("column").onchange = drawChoices;
byId("diversity").onchange = (event) => go((next) => next.set("diversity", event.target.value));
onSubmit("filter", () => {
  const filter = `${byId("column").value}=${byId("value").value.trim()}`;
  if (!address().has("where", filter)) toggle("where", filter);
  byId("value").value = "";
});
onSubmit("lookup", () => go((next) => { next.set("user", byId("user").value.trim()); next.delete("similar"); }));
onSubmit("unlock", () => { sessionStorage.setItem("key", byId("key").value); start(); });
addEventListener("popstate", () => state.about && show());
start();
