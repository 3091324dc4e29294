// Answers oref0_process.py with the temporary basal rates that OpenAPS's oref0 decides on, and keeps no state.
//
//     node oref0.cjs PACKAGE_FOLDER HISTORY_STEPS [unmodified]
//
// A request is float64 values: a count of people, then a row for each, laid out as `parse` reads it. The answer
// is one JSON line. oref0 spends most of a step summing insulin on board dose by dose, so `tabulatedInputs` sums
// a table of oref0's own insulin curve instead. The tests compare each decision with the `unmodified` way.
"use strict";

const fs = require("fs");
const path = require("path");

const [folder, historySteps, unmodified] = process.argv.slice(2);
const lib = (name) => require.resolve(path.join(folder, "lib", name));
const STEPS = Number(historySteps) + 1;
const STEP_MIN = 5;
const ROW = 7 + 4 * STEPS;
const ACTION_MIN = 300;
const FORECAST_MIN = 240;
// Any midnight will do that lies in the past, since oref0's meal code ignores doses after the real time.
const EPOCH_MS = Date.UTC(2001, 0, 1);
const msAt = (minute) => EPOCH_MS + minute * 60000;
const minuteAt = (date) => (date - EPOCH_MS) / 60000;

// oref0 explains each decision at length. Errors reach Python in the answer.
console.log = console.error = process.stderr.write = () => true;

/** Reads one person's settings and history. A temp record ends when the rate changes, and each half hour. */
function parse(row) {
  const [step, basal, carbRatio, sensitivity, maxIob, rate, duration] = row;
  const person = { now: step * STEP_MIN, readings: [], temps: [], boluses: [], meals: [] };
  for (let i = 0; i < STEPS; i++) {
    const minute = (step - STEPS + 1 + i) * STEP_MIN;
    const glucose = row[7 + i], pumped = row[7 + STEPS + i];
    const bolus = row[7 + 2 * STEPS + i], carbs = row[7 + 3 * STEPS + i];
    if (glucose > 0) person.readings.push({ glucose, date: msAt(minute), dateString: msAt(minute) });
    if (bolus > 0) person.boluses.push({ minute, amount: bolus });
    if (carbs > 0) person.meals.push({ minute, carbs });
    if (pumped >= 0) {
      const last = person.temps[person.temps.length - 1];
      if (last && last.rate === pumped && minute % 30) last.duration += STEP_MIN;
      else person.temps.push({ minute, rate: pumped, duration: STEP_MIN });
    }
  }
  person.readings.reverse();
  person.running = { temp: "absolute", rate, duration };
  person.profile = Object.assign(defaults(), {
    model: "554", // a pump with steps of 0.025 U/h
    dia: ACTION_MIN / 60,
    min_bg: 110,
    max_bg: 110,
    current_basal: basal,
    max_daily_basal: basal,
    max_basal: 4 * basal,
    basalprofile: [{ i: 0, start: "00:00:00", minutes: 0, rate: basal }],
    sens: sensitivity,
    isfProfile: { sensitivities: [{ offset: 0, sensitivity }] },
    carb_ratio: carbRatio,
    max_iob: maxIob,
  });
  return person;
}

/** Returns insulin and carbohydrate on board as a rig computes them, from a pump's history. */
function unmodifiedInputs({ now, readings, temps, boluses, meals, profile }) {
  const iso = (minute) => new Date(msAt(minute)).toISOString();
  const history = [
    ...temps.flatMap(({ minute, rate, duration }) => [
      { _type: "TempBasalDuration", timestamp: iso(minute), "duration (min)": duration },
      { _type: "TempBasal", timestamp: iso(minute), temp: "absolute", rate },
    ]),
    ...boluses.map(({ minute, amount }) => ({ _type: "Bolus", timestamp: iso(minute), amount })),
  ].sort((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp));
  const inputs = { history, profile, basalprofile: profile.basalprofile, clock: iso(now) };
  const carbs = meals.map(({ minute, carbs }) => ({ created_at: iso(minute), carbs }));
  const glucose = readings.map((each) => ({ ...each, dateString: new Date(each.date).toISOString() }));
  return [require(lib("iob"))(inputs), require(lib("meal"))({ ...inputs, carbs, glucose })];
}

/** Returns what `unmodifiedInputs` does, as far as a decision without microboluses reads it. */
function tabulatedInputs(person) {
  const { now, readings, temps, meals, profile } = person;
  const doses = netDoses(person, now);
  const withheld = { minutes: [], units: [] };
  // A zero temp from a minute from now, cut each half hour and at midnight. It needs a history to follow.
  for (let start = now + 1; temps.length && start < now + FORECAST_MIN; start += 30) {
    const first = Math.min(30, 1440 - (start % 1440));
    addTemp(withheld, start, first, -profile.current_basal);
    addTemp(withheld, start + first, 30 - first, -profile.current_basal);
  }
  const iob = [];
  for (let minute = now; minute < now + FORECAST_MIN; minute += STEP_MIN) {
    const activity = sum(doses, ACTIVITY, minute);
    const iobWithZeroTemp = { activity: round(activity + sum(withheld, ACTIVITY, minute), 1e4) };
    iob.push({ activity: round(activity, 1e4), iobWithZeroTemp });
  }
  iob[0].iob = round(sum(doses, ON_BOARD, now), 1e3);
  const treatments = meals.map(({ minute, carbs }) => ({ timestamp: msAt(minute), carbs, nsCarbs: carbs }));
  const pumphistory = { person, doses };
  const inputs = { treatments, profile, pumphistory, glucose: readings, basalprofile: profile.basalprofile };
  return [iob, recentCarbs(inputs, new Date(msAt(now)))];
}

/** Returns the insulin beyond the schedule that oref0 finds in a history at the minute `clock`. */
function netDoses({ temps, boluses, profile }, clock) {
  const doses = { minutes: [], units: [] };
  for (const { minute, rate, duration } of temps) {
    if (minute > clock) break;
    addTemp(doses, minute, Math.min(duration, clock + 1 - minute), rate - profile.current_basal);
  }
  for (const { minute, amount } of boluses) {
    if (minute > clock) break;
    doses.minutes.push(minute);
    doses.units.push(amount);
  }
  return doses;
}

/** Adds a temp's difference from the schedule as oref0 counts it: in evenly spread doses of 0.05 U. */
function addTemp(doses, start, duration, netRate) {
  const size = netRate < 0 ? -0.05 : 0.05;
  const count = Math.round(Math.round((netRate * duration * 10) / 6) / 100 / size);
  for (let i = 0; i < count; i++) {
    const date = Math.trunc(msAt(start) + i * (duration / count) * 60 * 1000);
    doses.minutes.push(-Math.round(-minuteAt(date)) | 0);
    doses.units.push(size);
  }
}

function sum({ minutes, units }, curve, minute) {
  let total = 0;
  for (let i = 0; i < minutes.length; i++) {
    const age = (minute | 0) - minutes[i];
    if (age >= 0 && age < ACTION_MIN) total += units[i] * curve[age];
  }
  return total;
}

const round = (value, scale) => Math.round(value * scale) / scale;

if (!unmodified) {
  // oref0's meal code gets its insulin activity from these two modules.
  const substitute = (name, exports) => (require.cache[lib(name)] = { exports, loaded: true });
  substitute("iob/history", ({ history, clock }) =>
    clock ? netDoses(history.person, minuteAt(clock)) : history.doses,
  );
  substitute("iob", ({ clock }, _, doses) => [{ activity: round(sum(doses, ACTIVITY, minuteAt(clock)), 1e4) }]);
}
const { defaults } = require(lib("profile"));
const recentCarbs = require(lib("meal/total"));
const lastGlucose = require(lib("glucose-get-last"));
const tempBasalFunctions = require(lib("basal-set-temp"));
const determineBasal = require(lib("determine-basal/determine-basal"));

const curve = Array.from({ length: ACTION_MIN }, (_, age) => {
  const profile = defaults();
  const calculate = require(lib("iob/calculate"));
  return calculate({ insulin: 1, date: 0 }, age * 60000, profile.curve, ACTION_MIN / 60, 75, profile);
});
const ACTIVITY = Float64Array.from(curve, (each) => each.activityContrib);
const ON_BOARD = Float64Array.from(curve, (each) => each.iobContrib);

/** Returns the rate and the minutes of the temp that runs after this decision. */
function decide(row) {
  const person = parse(row);
  const { now, readings, running, profile } = person;
  if (!readings.length) return [running.rate, running.duration];
  const [iob, meal] = (unmodified ? unmodifiedInputs : tabulatedInputs)(person);
  const glucose = lastGlucose(readings);
  // Without the simulated time, as its tenth argument, oref0 finds every reading too old and sets no rate.
  const time = new Date(msAt(now));
  const answer = determineBasal(
    glucose, running, iob, profile, { ratio: 1 }, meal, tempBasalFunctions, false, undefined, time,
  );
  if (answer.error || (glucose.date === msAt(now) && /too old/.test(answer.reason))) {
    throw new Error(answer.error || answer.reason);
  }
  return answer.rate === undefined ? [running.rate, running.duration] : [answer.rate, answer.duration];
}

/** Reads from standard input, and ends the process when Python has closed it or is gone. */
function read(count) {
  const values = new Float64Array(count);
  for (let done = 0; done < values.byteLength; ) {
    const got = fs.readSync(0, values, done, values.byteLength - done);
    if (!got) process.exit(0);
    done += got;
  }
  return values;
}

for (;;) {
  const rows = Array.from({ length: read(1)[0] }, () => read(ROW));
  let answer;
  try {
    answer = { temps: rows.map(decide) };
  } catch (error) {
    answer = { error: String(error.message) };
  }
  fs.writeFileSync(1, JSON.stringify(answer) + "\n");
}
