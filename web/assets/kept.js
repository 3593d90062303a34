// Keeps what was typed into a form, and its result, for as long as the tab is open and nobody signs out.
'use strict';

const keptForm = document.querySelector('form[data-kept]');
const keptKey = `${location.pathname} ${document.querySelector('.viewer span')?.textContent ?? ''}`;

function keep(part, value) {
  try {
    sessionStorage.setItem(`${keptKey} ${part}`, value);
  } catch {
    sessionStorage.removeItem(`${keptKey} ${part}`);
  }
}

function keepFields() {
  keep('fields', new URLSearchParams(new FormData(keptForm)).toString());
}

// The form itself stays, with whatever it holds.
function showResult(html) {
  const main = new DOMParser().parseFromString(html, 'text/html').querySelector('main');
  main.querySelector('[role=status]').replaceWith(document.querySelector('main [role=status]'));
  main.querySelector('form[data-kept]').replaceWith(keptForm);
  document.querySelector('main').replaceWith(main);
  showAges(document);
}

function sayProblem(words, link) {
  const problem = Object.assign(document.createElement('p'), {className: 'stale', role: 'alert', textContent: words});
  if (link) problem.append(' ', Object.assign(document.createElement('a'), {href: location.pathname, textContent: link}));
  keptForm.append(problem);
}

async function send(event) {
  event.preventDefault();
  const button = keptForm.querySelector('button');
  keptForm.querySelector('[role=alert]')?.remove();
  keepFields();
  button.disabled = true;
  try {
    const answer = await fetch(keptForm.action, {method: 'POST', body: new URLSearchParams(new FormData(keptForm))});
    if (answer.status === 401) return sayProblem('Your sign-in has ended. The text and the last result are kept.', 'Sign in again');
    if (answer.status === 413) return sayProblem('The text is too long.');
    if (!answer.ok) throw new Error(answer.statusText);
    const html = await answer.text();
    keep('result', html);
    showResult(html);
    history.replaceState(null, '', location.pathname);
    scrollTo(0, 0);
  } catch {
    sayProblem('valet does not answer now. The text and the last result are kept, so try again in a moment.');
  } finally {
    button.disabled = false;
    button.focus({preventScroll: true});
  }
}

document.addEventListener('submit', event => event.target.matches('.viewer') && sessionStorage.clear());

if (keptForm) {
  keptForm.addEventListener('input', keepFields);
  keptForm.addEventListener('submit', send);
}
// An address with a question of its own has just been answered.
if (keptForm && !location.search) {
  for (const [name, value] of new URLSearchParams(sessionStorage.getItem(`${keptKey} fields`) ?? '')) keptForm.elements[name].value = value;
  const result = sessionStorage.getItem(`${keptKey} result`);
  if (result) showResult(result);
}
