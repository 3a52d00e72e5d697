// Getting answers in: a file with a preview, or a curl line.
import { at, query, upload } from "../api.js";
import { link } from "../routing.js";
import { Action, Card, Failure, Table } from "../ui.js";
import { html, useRef, useState } from "../vendor/htm-preact.min.js";
import * as words from "../words.js";

const ROLES = ["learner", "item", "correct"];
const TEXTS = [...ROLES.map((role) => [role, `Column for ${role}`]), ["max_score", "Full marks"], ["sheet", "Sheet"], ["timezone", "Time zone"]];
const PREVIEW = [
  { name: "Learner", value: (row) => row.learner },
  { name: "Item", value: (row) => row.item },
  { name: "Answer", value: (row) => row.score, show: (row) => words.outcome(row.score) },
  { name: "Skills", value: (row) => row.skills.join("; ") },
  { name: "Time", value: (row) => row.timestamp, show: (row) => words.moment(row.timestamp) },
];

const Options = ({ isOpen }) => html`
  <details open=${isOpen}>
    <summary>If the file is not read correctly</summary>
    <div class="options">
      ${TEXTS.map(([name, said]) => html`<label class="stacked">${said}<input name=${name} /></label>`)}
      <label class="stacked">Dates
        <select name="date_order"><option value="">Work it out</option><option value="day-first">Day first</option><option value="month-first">Month first</option></select>
      </label>
      <label><input type="checkbox" name="skip_bad_rows" value="true" /> Skip bad rows</label>
    </div>
  </details>`;

function Preview({ report }) {
  if ("described" in report) return html`<p>It describes ${words.count(report.described)} of them.</p>`;
  const rest = [[report.duplicates, "are already here"], [report.skipped, "rows are not answers"], [report.rejected, "bad rows will be left out"]];
  const notes = [
    ...rest.filter(([count]) => count).map(([count, said]) => `${words.count(count)} ${said}`),
    ...report.remarks,
    ...report.errors.slice(0, 5).map(({ line, error }) => `Line ${line}: ${error}`),
  ];
  return html`
    <p>
      <strong>${words.counted(report.imported, "new answer")}</strong> from ${words.counted(report.learners, "learner")} on ${words.counted(report.items, "item")}.
      Layout: ${report.layout}.
    </p>
    <ul class="note">${notes.map((note) => html`<li>${note}</li>`)}</ul>
    <${Table} name="Preview" columns=${PREVIEW} rows=${report.preview} empty="It has no answers." />`;
}

function Upload({ course, summary, refresh }) {
  const [form, latest, [state, setState]] = [useRef(), useRef(), useState({})];
  const send = async (isDry) => {
    const { file, learner, item, correct, ...rest } = Object.fromEntries(new FormData(form.current));
    if (!file.name) return;
    const column = Object.entries({ learner, item, correct }).filter(([, name]) => name).map((pair) => pair.join("="));
    const path = at(course, "imports") + query({ ...rest, column, filename: file.name, dry_run: isDry });
    const stage = (latest.current = { isDry, before: summary.responses, total: state.report?.imported });
    const show = (next) => latest.current === stage && setState(next);
    if (!isDry) location.replace(link([course, "start"])); // so that this page stays as answers come in
    try {
      show({ ...stage, sent: 0 });
      const report = await upload(path, file, (sent) => show({ ...stage, sent }));
      show(isDry ? { report } : { done: report });
      refresh();
    } catch (error) {
      show({ error });
    }
  };
  const stored = !state.isDry && state.total ? (summary.responses - state.before) / state.total : 0;
  const progress = state.sent < 1 ? { value: state.sent } : stored > 0 ? { value: stored } : {};
  return html`
    <form ref=${form} onChange=${() => send(true)} onSubmit=${(event) => event.preventDefault()}>
      <div class="tools">
        <label>File <input type="file" name="file" /></label>
        <label>It holds
          <select name="table"><option value="answers">Answers</option><option value="items">Items and their skills</option><option value="learners">Learners and their classes</option></select>
        </label>
      </div>
      <${Options} isOpen=${state.error ? true : undefined} />
    </form>
    ${state.sent != null && html`
      <label class="stacked" role="status">${state.sent < 1 ? "Uploading" : state.isDry ? "Checking" : "Importing"}…<progress key=${"value" in progress} ...${progress} /></label>`}
    ${state.error && html`<${Failure} error=${state.error} />`}
    ${state.report && html`<${Preview} report=${state.report} /><button class="primary" onClick=${() => send(false)}>Import</button>`}
    ${state.done && html`<p role="status">Imported ${words.count(state.done.imported ?? state.done.described)}. <a href=${link([course])}>See the course</a></p>`}`;
}

export function Start(props) {
  const url = new URL(at(props.course, "responses"), location.href).href.replaceAll("'", "%27");
  const curl = `curl '${url}' \\
  -H "Authorization: Bearer $THETATRACK_API_KEY" -H 'Content-Type: application/json' \\
  -d '{"learner": "s-17", "item": "q-4", "skills": ["fractions"], "correct": true}'`;
  return html`
    <h1>Add answers to ${props.course}</h1>
    <div class="cards">
      <${Card} wide title="Upload a file" note="A spreadsheet with a learner, an item and whether the answer was correct, or an export from Moodle, ASSISTments or DataShop.">
        <${Upload} ...${props} />
      <//>
      <${Card} wide title="Or send them from your platform" tools=${navigator.clipboard && html`<${Action} run=${() => navigator.clipboard.writeText(curl)}>Copy<//>`}>
        <pre class="scroll" tabindex="0" role="group" aria-label="curl command">${curl}</pre>
      <//>
    </div>`;
}
