// Keeps the page current: it asks for the same address again, and changes only what differs.
'use strict';

const PAUSE_MS = 2000;
const PATIENCE_MS = 10000;
const CLOCK_SKEW_MS = 2000;
const ages = new Intl.RelativeTimeFormat('en', {style: 'short'});
let tag = '';
let currentAt = new Date();

function showAges(root) {
  for (const time of root.querySelectorAll('time[datetime]')) {
    const then = new Date(time.dateTime);
    const [seconds, sign] = [Math.abs(then - Date.now()) / 1000, then - Date.now() > CLOCK_SKEW_MS ? 1 : -1];
    const [size, unit] = [[86400, 'day'], [3600, 'hour'], [60, 'minute']].find(([size]) => seconds >= 2 * size) ?? [1, 'second'];
    const text = ages.format(sign * Math.floor(seconds / size), unit);
    if (time.textContent !== text) time.textContent = text;
    time.title = then.toLocaleString();
  }
}

// The element of the fresh page that takes the place of the one with the focus.
function successor(focused, fresh) {
  const path = element => (element ? `${path(element.parentElement)}>${element.nodeName}` : '');
  const isLike = other => ['href', 'name'].every(it => other.getAttribute(it) === focused.getAttribute(it)) && path(other) === path(focused);
  const alike = page => [...page.getElementsByTagName(focused.nodeName)].filter(isLike);
  return alike(fresh)[alike(document).indexOf(focused)] ?? null;
}

// Elements that stay keep their focus, their selection and what was typed into them.
function update(old, fresh, nextFocus) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [had, has] = [[...old.childNodes], [...fresh.childNodes]];
  // Whatever comes or goes before it, the child with the focus is paired with its successor.
  const [from, to] = [had.findIndex(it => it.contains(document.activeElement)), has.findIndex(it => it.contains(nextFocus))];
  if (from >= 0 && to >= 0) {
    had.splice(0, from - to).forEach(child => child.remove());
    old.prepend(...has.splice(0, to - from));
  }
  has.forEach((child, at) => (had[at] ? update(had[at], child, nextFocus) : old.append(child)));
  had.slice(has.length).forEach(child => child.remove());
}

async function fetchPage() {
  const answer = await fetch(location.href, {headers: {'If-None-Match': tag}, signal: AbortSignal.timeout(PATIENCE_MS)});
  if (answer.status === 304) return;
  const fresh = new DOMParser().parseFromString(await answer.text(), 'text/html');
  if (answer.status >= 500 || !fresh.querySelector('main')) throw new Error(answer.statusText);
  tag = answer.headers.get('ETag') ?? '';
  showAges(fresh);
  document.title = fresh.title;
  const nextFocus = successor(document.activeElement, fresh);
  for (const part of ['header', 'main']) update(document.querySelector(part), fresh.querySelector(part), nextFocus);
}

async function refresh() {
  const offline = document.getElementById('offline');
  if (!document.hidden && document.querySelector('main[data-live]')) {
    try {
      await fetchPage();
      currentAt = new Date();
      offline.hidden = true;
    } catch {
      offline.querySelector('time').dateTime = currentAt.toISOString();
      offline.hidden = document.querySelector('nav a') === null;
    }
  }
  showAges(document);
  setTimeout(refresh, PAUSE_MS);
}

document.addEventListener('keydown', event => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target.closest('input, textarea, select')) return;
  event.preventDefault();
  const search = document.querySelector('input[type=search]');
  if (search) search.focus();
  else location.href = '/workloads';
});

showAges(document);
setTimeout(refresh, PAUSE_MS);
