// Keeps pages fresh, and gives them their keys and theme. The server writes all
// markup; scripts set only text.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// fetch refuses an address that inherits a password from the page's.
export const address = path => new URL(path, location.origin + location.pathname);

const regionsSeen = new Map();

// refresh replaces the live regions with those of the page as it is now.
async function refresh() {
  const response = await fetch(address(location.search), { signal: AbortSignal.timeout(20_000) });
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  if (!response.ok) throw new Error($('h1', page)?.textContent ?? response.statusText);
  for (const region of $$('[data-live]')) {
    const fresh = page.getElementById(region.id);
    const selecting = !getSelection().isCollapsed && region.contains(getSelection().anchorNode);
    if (!fresh || selecting || fresh.innerHTML === regionsSeen.get(region.id)) continue;
    regionsSeen.set(region.id, fresh.innerHTML);
    replace(region, fresh);
  }
  narrow();
  dispatchEvent(new Event('update'));
}

// replace keeps the reader's place: the focus, and how far tables are scrolled.
function replace(region, fresh) {
  const purpose = element => element.getAttribute('href') ?? element.dataset.call;
  const focused = region.contains(document.activeElement) && purpose(document.activeElement);
  const twins = () => $$('a, button', region).filter(element => purpose(element) === focused);
  const nth = twins().indexOf(document.activeElement);
  const offsets = $$('.scroll', region).map(table => table.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  $$('.scroll', region).forEach((table, i) => table.scrollLeft = offsets[i] ?? 0);
  twins()[nth]?.focus({ preventScroll: true });
}

let paused = false;
function showLive(text, tone) {
  $('#live').textContent = text;
  $('#live').className = `quiet ${tone}`;
}

async function poll() {
  if (!paused && !document.hidden) {
    const [text, tone] = await refresh().then(() => ['Live', 'ok'], error => [`Stale: ${error.message}`, 'problem']);
    if (!paused) showLive(text, tone);
  }
  setTimeout(poll, 2000);
}

if (document.body.dataset.poll) {
  $('#live').hidden = false;
  $('#live').onclick = () => (paused = !paused) ? showLive('Frozen', '') : showLive('Live', 'ok');
  setTimeout(poll, 2000);
}

function narrow() {
  const wanted = $('#narrow')?.value.trim().toLowerCase() ?? '';
  for (const row of $$('tr[data-name]')) row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
}
addEventListener('input', narrow);

const darkSystem = matchMedia('(prefers-color-scheme: dark)');
const announceTheme = () => dispatchEvent(new Event('theme'));
darkSystem.onchange = announceTheme;
$('#theme').onclick = () => {
  const root = document.documentElement.dataset;
  const [system, other] = darkSystem.matches ? ['dark', 'light'] : ['light', 'dark'];
  root.theme = (root.theme || system) === system ? other : '';
  localStorage.setItem('ferry-theme', root.theme);
  announceTheme();
};

function step(by) {
  const links = $$('main tbody tr:not([hidden])').map(row => $('a', row)).filter(Boolean);
  const at = links.findIndex(link => link.closest('tr').contains(document.activeElement));
  links[Math.max(0, at + by)]?.focus();
}

const shortcuts = {
  '/': () => $('input[type=search]')?.focus(),
  j: () => step(1),
  k: () => step(-1),
  t: () => $('#theme').click(),
  ...Object.fromEntries($$('[data-key]').map(link => [link.dataset.key, () => link.click()])),
};

addEventListener('keydown', event => {
  const busy = event.target.closest('input, textarea, select, dialog') || event.ctrlKey || event.metaKey || event.altKey;
  if (busy || !Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
});
