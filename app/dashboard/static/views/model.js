// How well predictions are doing, the versions, and the worker.
import { at, call, useApi, useBeat } from "../api.js";
import { Chart, guide, line, percentAxis } from "../charts.js";
import { Action, Card, Empty, Figures, Loaded, Table } from "../ui.js";
import { html } from "../vendor/htm-preact.min.js";
import * as words from "../words.js";

const LEAST_ANSWERS = 100;
const STALLED_MS = 30_000;

function workerState(run) {
  if (!run) return "Has not run yet";
  if (run.status === "queued") return Date.now() - Date.parse(run.requested) > STALLED_MS ? "Waiting. Is a worker running?" : "About to train";
  return { running: "Training now", failed: "Failed, and will try again", finished: `Trained ${words.day(run.finished)}` }[run.status];
}

function Calibration({ scores }) {
  if (!(scores?.responses >= LEAST_ANSWERS)) return html`<${Empty}>${words.TOO_FEW}. Imported answers do not count here.<//>`;
  const [predicted, observed] = ["predicted", "observed"].map((name) => scores.calibration.map((bin) => bin[name]));
  const build = () => [
    {
      scales: { x: { time: false, range: [0, 1.02] }, y: { range: [0, 1.02] } },
      axes: [{ ...percentAxis("Predicted"), size: 32 }, percentAxis("Really right")],
      series: [{}, guide("Perfect"), line("Observed", "accent")],
    },
    [predicted, predicted, observed],
  ];
  const label = `Predictions are off by ${words.percent(scores.calibration_error)} on average`;
  return html`<${Chart} keys=${[["accent", "Observed"], ["dashed", "Perfect"]]} ...${{ label, build }} from=${[scores]} />`;
}

const SCORES = [
  { name: "Answers", value: (row) => row.responses, show: (row) => words.count(row.responses) },
  { name: "AUC", value: (row) => row.auc, show: (row) => (row.responses < LEAST_ANSWERS ? "Too few" : words.fixed(row.auc, 3)) },
];

function Versions({ course, listed, isAdmin, refresh }) {
  const scores = (row) => row.scores[row.model.split("-")[0]] ?? {};
  const pin = (version) => () => call(at(course, "pin"), { method: "PUT", body: { version } }).then(refresh);
  const use = (row) => {
    if (row.version === listed.serving) return html`<span class="badge good">Serving${listed.pinned && ", pinned"}</span>`;
    return isAdmin && html`<${Action} run=${pin(row.version)} label="Roll back to ${row.model}">Roll back<//>`;
  };
  const columns = [
    { name: "Version", value: (row) => row.model },
    { name: "Made", value: (row) => row.created, show: (row) => words.moment(row.created) },
    { name: "Answers", value: (row) => row.responses, show: (row) => (row.responses == null ? "–" : words.count(row.responses)) },
    { name: "Held-out AUC", value: (row) => scores(row).auc, show: (row) => words.fixed(scores(row).auc, 3) },
    { name: "Held-out log loss", value: (row) => scores(row).log_loss, show: (row) => words.fixed(scores(row).log_loss, 4) },
    { name: "Use", show: use },
  ];
  return html`<div class="tall"><${Table} name="Versions" columns=${columns} rows=${[...listed.versions, { version: 0, model: "tracker-0", scores: {} }]} /></div>`;
}

export function Model({ course, grant, summary, refresh: refreshSummary }) {
  const [[beat, raise], [slowBeat]] = [useBeat(3), useBeat(20)];
  const [runs, versions] = [useApi(at(course, "runs"), { beat }), useApi(at(course, "versions"), { beat })];
  const accuracy = useApi(at(course, "accuracy"), { beat: slowBeat });
  const [isAdmin, run, overall] = [grant.role === "admin", runs.data?.runs[0], accuracy.data?.overall];
  const refresh = () => (raise(), refreshSummary());
  const score = (text) => (overall?.responses >= LEAST_ANSWERS ? text() : words.TOO_FEW);
  const recent = (data) => [
    ...data.periods.slice(-7).toReversed().map((row) => ({ ...row, of: words.day(row.start) })),
    ...data.groups.map((row) => ({ ...row, of: `Class ${row.group}` })),
  ];
  return html`
    <div class="page-head">
      <h1>Model</h1>
      ${isAdmin && html`<div class="tools">
        ${versions.data?.pinned && html`<${Action} run=${() => call(at(course, "pin"), { method: "DELETE" }).then(refresh)}>Unpin<//>`}
        <${Action} primary run=${() => call(at(course, "runs"), { method: "POST" }).then(refresh)}>Retrain now<//>
      </div>`}
    </div>
    <${Figures} of=${[
      ["Serving", summary.model],
      ["Live AUC (0.5 is guessing)", score(() => words.fixed(overall.auc, 3))],
      ["Predictions are off by", score(() => words.percent(overall.calibration_error))],
      ["Worker", runs.data ? workerState(run) : "–"],
    ]} />
    ${run?.error && html`<p class="failure" role="alert">The last run failed: ${run.error}</p>`}
    <div class="cards">
      <${Card} title="Do predictions come true?"><${Loaded} from=${accuracy}>${(data) => html`<${Calibration} scores=${data.overall} />`}<//><//>
      <${Card} title="By day and class">
        <${Loaded} from=${accuracy}>${(data) => html`
          <div class="short"><${Table} name="Accuracy" columns=${[{ name: "Of", value: (row) => row.of }, ...SCORES]} rows=${recent(data)} empty="No answer has been sent live yet." /></div>`}
        <//>
      <//>
      <${Card} wide title="Versions" note="A new one is served only if it predicts held-out learners better. Rolling back pins a version.">
        <${Loaded} from=${versions}>${(listed) => html`<${Versions} ...${{ course, listed, isAdmin, refresh }} />`}<//>
      <//>
    </div>`;
}
