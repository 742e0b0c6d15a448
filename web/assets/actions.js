// Every change is a call to the HTTP API. A button or a form names it:
//
//   data-call     the call; a form adds its fields, and its payload as the body
//   data-confirm  a question to ask first
//   data-bulk     the same, with a dry run before it and progress after
//   data-done     what to say afterwards
//   data-then     the page to go to afterwards; by default this one, afresh, unless it is "stay"

import { $, address } from './app.js';

const count = n => `${n.toLocaleString('en')} ${n === 1 ? 'job' : 'jobs'}`;

function say(text, tone) {
  Object.assign($('#toast'), { textContent: text, className: `alert ${tone}` }).showPopover();
}

async function post(url, options) {
  const response = await fetch(url, { method: 'POST', ...options });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ error: `The server answered ${response.status}.` })); // a proxy's page is not JSON
  throw new Error(problem.error);
}

// follow reports each line of a bulk call's answer, and returns the last.
async function follow(url, signal, report) {
  const response = await post(url, { signal, headers: { Accept: 'application/x-ndjson' } });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', part; !(part = await reader.read()).done;) {
    const lines = (rest + part.value).split('\n');
    rest = lines.pop();
    for (const line of lines.map(text => JSON.parse(text))) {
      if (line.error) throw new Error(line.error);
      if (line.finished) return line;
      report(line);
    }
  }
  throw new Error('The connection broke. Run it again to go on.');
}

const dialog = $('#ask');
const [proceed, dismiss] = [$('#proceed'), $('#dismiss')];
const note = text => $('#note').textContent = text;
let closing;
// The close event comes a frame late, and until then the next click would find the page busy.
dismiss.onclick = dialog.oncancel = () => {
  dialog.close();
  closing.abort();
};

// ask opens the dialog, and returns a signal of its closing.
function ask(source, question) {
  $('h2', dialog).textContent = question;
  note(source.dataset.note ?? '');
  $('#spread').hidden = $('progress', dialog).hidden = true;
  Object.assign(proceed, { textContent: source.textContent.replace('…', ''), disabled: false, hidden: false });
  proceed.classList.toggle('danger', source.classList.contains('danger'));
  dismiss.textContent = 'Back';
  dialog.showModal();
  closing = new AbortController();
  dialog.onclose = () => dialog.open || closing.abort();
  return closing.signal;
}

const consent = signal => new Promise((resolve, reject) => {
  proceed.onclick = resolve;
  signal.onabort = () => reject(signal.reason);
});

async function bulk(source, url) {
  const signal = ask(source, source.dataset.bulk);
  const bar = $('progress', dialog);
  proceed.disabled = true;
  note('Dry run…');
  const dry = await follow(`${url}&dry_run=true`, signal, p => note(`Dry run: ${count(p.matched)} so far…`));
  const unread = dry.unread ? `${count(dry.unread)} that the group has yet to read will stay; Seek passes over those.` : '';
  note(`Dry run: ${count(dry.matched)} ${dry.matched === 1 ? 'matches' : 'match'}. Nothing has changed yet. ${unread} ${source.dataset.note ?? ''}`);
  proceed.disabled = dry.matched === 0;
  $('#spread').hidden = !url.pathname.endsWith('/retry-all');
  await consent(signal);

  const spread = $('#spread').hidden ? '' : $('#spread select').value;
  $('#spread').hidden = proceed.hidden = true;
  dismiss.textContent = 'Stop';
  Object.assign(bar, { hidden: false, max: dry.matched, value: 0 });
  let changed = 0;
  try {
    ({ changed } = await follow(`${url}&confirm=true${spread && `&spread=${spread}`}`, signal, p => {
      bar.value = changed = p.changed;
      note(`${source.dataset.done} ${count(changed)} of ${dry.matched.toLocaleString('en')}…`);
    }));
  } catch (error) {
    if (!signal.aborted) throw new Error(`${error.message} (after ${count(changed)})`);
    return `Stopped after about ${count(changed)}. Run it again to go on.`;
  }
  return `${source.dataset.done} ${count(changed)}.`;
}

async function single(source, url, body) {
  if (source.dataset.confirm) await consent(ask(source, source.dataset.confirm));
  const answer = await (await post(url, { body })).json();
  if ('stored' in answer) return `${source.dataset.done} ${count(answer.stored)}; ${answer.duplicates} were duplicates.`;
  const what = answer.duplicate ? 'Skipped as a duplicate of' : source.dataset.done;
  return answer.id ? `${what} ${answer.id}.` : `${what}.`;
}

let busy = false;
async function act(source, form) {
  if (busy) return;
  busy = true;
  $('#toast').hidePopover();
  const url = address(source.dataset.call);
  const fields = new FormData(form);
  if (fields.has('kind')) url.searchParams.set(fields.get('kind'), fields.get('name'));
  if (['topic', 'stream'].includes(fields.get('kind'))) url.pathname = url.pathname.replace(/push$/, 'publish');
  for (const [name, value] of fields) {
    if (['kind', 'name', 'payload'].includes(name)) continue;
    for (const line of value.split(/\r?\n/).filter(Boolean)) url.searchParams.append(name, line);
  }
  const payload = form?.elements.payload;
  try {
    const news = await (source.dataset.bulk ? bulk(source, url) : single(source, url, payload?.files?.[0] ?? payload?.value));
    if (source.dataset.then === 'stay') return say(news, 'ok');
    sessionStorage.setItem('ferry-news', news);
    source.dataset.then ? location.assign(source.dataset.then) : location.reload();
  } catch (error) {
    if (error.name !== 'AbortError') say(error.message, 'problem');
  } finally {
    dialog.close();
    busy = false;
  }
}

addEventListener('click', event => {
  const button = event.target.closest('button[data-call]');
  if (button && !button.form) act(button);
});

addEventListener('submit', event => {
  if (!event.submitter?.dataset.call) return;
  event.preventDefault();
  act(event.submitter, event.target);
});

const news = sessionStorage.getItem('ferry-news');
if (news) {
  sessionStorage.removeItem('ferry-news');
  say(news, 'ok');
}
