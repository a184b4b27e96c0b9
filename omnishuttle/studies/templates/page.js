"use strict";
const $ = id => document.getElementById(id);
const study = JSON.parse($("study").textContent);
const questions = new Map(study.questions.map(question => [question.id, question]));
const storeKey = `study-${study.id}`;
const ordinals = new Intl.PluralRules("en", { type: "ordinal" });

function shuffled(items) {
  const draws = crypto.getRandomValues(new Uint32Array(items.length));
  return items.map((item, n) => [draws[n], item]).sort((a, b) => a[0] - b[0]).map(pair => pair[1]);
}

// Each person gets their own scenes, in their own order, with their own order of videos.
function newPerson() {
  const person = [...crypto.getRandomValues(new Uint8Array(8))].map(n => n.toString(16).padStart(2, "0")).join("");
  const plan = shuffled(study.questions).slice(0, study.perPerson ?? Infinity)
    .map(question => ({ id: question.id, videos: shuffled(question.videos), picks: {} }));
  return { version: 1, person, plan, position: 0, revision: 0, saved: 0 };
}

function recalled() {
  try {
    return JSON.parse(localStorage.getItem(storeKey));
  } catch {
    return null;
  }
}

function keep() {
  try {
    localStorage.setItem(storeKey, JSON.stringify(state));
  } catch {
    $("unkept").hidden = false;
  }
}

let state = recalled() ?? newPerson();

const picksOf = (step, criterion) => (Object.hasOwn(step.picks, criterion) ? step.picks[criterion] : []);
const answered = (step, criterion) => picksOf(step, criterion).length === (study.task === "rank" ? step.videos.length : 1);
const finished = step => questions.get(step.id).criteria.every(criterion => answered(step, criterion));
const letter = n => String.fromCharCode(65 + n);
const ordinal = n => n + { one: "st", two: "nd", few: "rd", other: "th" }[ordinals.select(n)];

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function failed(event) {
  if (!event.target.isConnected) return;
  $("broken").hidden = false;
  showAnswers();
}

const players = () => [...document.querySelectorAll("video")];

function replay(videos = players()) {
  for (const video of videos) {
    video.currentTime = 0;
    video.play().catch(() => {}); // a browser that refuses still has the video's own button
  }
}

// Left to themselves, videos start as each arrives or scrolls into view.
function loaded(event) {
  event.target.dataset.loaded = "yes";
  if (event.target.isConnected && !document.querySelector("video:not([data-loaded])")) replay();
}

// They loop together, since loops of their own drift apart. One that the person paused stays so.
function ended() {
  if (players().every(video => video.paused)) replay(players().filter(video => video.ended));
}

function player(src) {
  const playing = { muted: true, autoplay: true, playsInline: true, controls: true };
  return make("video", { src, ...playing, onloadeddata: loaded, onended: ended, onpause: ended, onerror: failed });
}

function pick(step, criterion, video) {
  const all = step.videos.map(other => other.id);
  let picks = picksOf(step, criterion);
  if (study.task === "best") {
    picks = [video];
  } else if (picks.includes(video)) {
    picks = picks.slice(0, Math.min(picks.indexOf(video), all.length - 2));
  } else {
    picks = [...picks, video];
    if (picks.length === all.length - 1) picks.push(all.find(other => !picks.includes(other)));
  }
  step.picks[criterion] = picks;
  state.revision += 1;
  keep();
  showAnswers();
}

function showAnswers() {
  const step = state.plan[state.position];
  const done = state.plan.filter(finished).length;
  const place = step ? `Comparison ${state.position + 1} of ${state.plan.length}. ` : "";
  $("progress").textContent = `${place}Answered: ${done}`;
  $("verdict").textContent = done < state.plan.length ? `You have answered ${done} of ${state.plan.length}.` : "That is all. Thank you.";
  $("resume").hidden = done === state.plan.length;
  $("another").hidden = !state.revision || state.saved !== state.revision;
  if (!step) return;
  $("next").className = finished(step) ? "main" : "";
  $("next").textContent = finished(step) ? "Next" : "Skip for now";
  for (const button of $("criteria").querySelectorAll("button")) {
    const rank = picksOf(step, button.name).indexOf(button.value) + 1;
    button.setAttribute("aria-pressed", rank > 0);
    button.disabled = !$("broken").hidden;
    button.lastChild.textContent = !rank ? "" : study.task === "rank" ? ordinal(rank) : "best";
  }
}

function showQuestion(step) {
  const question = questions.get(step.id);
  const figure = (caption, content) => make("figure", {}, content, make("figcaption", { dir: "auto" }, caption));
  $("prompt").textContent = question.prompt;
  for (const { file, label, colour } of question.pictures) {
    const image = make("img", { src: file, alt: label, onerror: failed });
    if (question.controls) image.style.borderColor = colour;
    $("pictures").append(figure(label, make("a", { href: file, target: "_blank" }, image)));
  }
  const tiles = step.videos.map((video, n) => [letter(n), video.file]);
  if (question.controls) tiles.unshift(["The motion asked for", question.controls]);
  $("videos").style.setProperty("--columns", [2, 4].includes(tiles.length) ? 2 : 3);
  $("videos").append(...tiles.map(([title, file]) => make("figure", {}, make("figcaption", {}, title), player(file))));
  for (const name of question.criteria) {
    const { title, question: text } = study.criteria[name];
    const buttons = step.videos.map((video, n) =>
      make("button", { name, value: video.id, onclick: () => pick(step, name, video.id) }, letter(n), make("small", {})));
    const choices = make("div", { className: "choices", role: "group", ariaLabel: title }, ...buttons);
    const words = make("div", {}, make("h2", {}, title), make("p", {}, text));
    $("criteria").append(make("div", { className: "criterion" }, words, choices));
  }
}

function show() {
  const step = state.plan[state.position];
  for (const id of ["pictures", "videos", "criteria"]) $(id).replaceChildren();
  $("broken").hidden = true;
  $("question").hidden = $("next").hidden = !step;
  $("end").hidden = Boolean(step);
  $("back").disabled = state.position === 0;
  if (step) showQuestion(step);
  showAnswers();
}

function go(position) {
  state.position = position;
  keep();
  show();
  scrollTo(0, 0);
}

function save() {
  const complete = step => Object.fromEntries(Object.entries(step.picks).filter(([name]) => answered(step, name)));
  const answers = Object.fromEntries(state.plan.map(step => [step.id, complete(step)]));
  const sheet = { version: 1, study: study.id, person: state.person, revision: state.revision, answers };
  const href = URL.createObjectURL(new Blob([JSON.stringify(sheet, null, 1)], { type: "application/json" }));
  make("a", { href, download: `answers-${state.person}.json` }).click();
  state.saved = state.revision;
  keep();
  showAnswers();
}

$("back").onclick = () => go(state.position - 1);
$("next").onclick = () => go(state.position + 1);
$("resume").onclick = () => go(state.plan.findIndex(step => !finished(step)));
$("save").onclick = $("finish").onclick = save;
$("replay").onclick = () => replay();
$("another").onclick = () => {
  if (!confirm(`Is answers-${state.person}.json among your downloads? Starting again clears those answers here.`)) return;
  state = newPerson();
  go(0);
};
// A second tab follows the first, or it would write its older answers over the newer ones.
function follow() {
  state = recalled() ?? state;
  show();
}
addEventListener("storage", event => event.key === storeKey && follow());
addEventListener("pageshow", event => event.persisted && follow());
addEventListener("beforeunload", event => !$("unkept").hidden && state.saved !== state.revision && event.preventDefault());
go(state.position);
