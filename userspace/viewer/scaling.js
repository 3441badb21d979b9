// Turns raw samples into times, by the rules of analysis/scaling.c and analysis/timeline_cut.c.
// The reasons are there. The order of the rows and the rounding are the same, to the nanosecond.

// Rounds a * b / c down, exactly. A double can't hold the product, but seldom needs to.
function multiplyDivide(a, b, c) {
  if (a === c || b === c) return a === c ? b : a;
  const product = a * b;
  const near = product / c;
  const whole = Math.floor(near);
  const doubt = product > Number.MAX_SAFE_INTEGER ? near * 2 ** -50 : 0;
  if (!product || (near - whole > doubt && whole + 1 - near > doubt)) return whole;
  return Number((BigInt(a) * BigInt(b)) / BigInt(c));
}

function weightUntil({ startNs, time, weight }, segment, atNs) {
  const intoNs = atNs - startNs[segment];
  if (intoNs <= 0) return 0;
  if (intoNs >= time[segment]) return weight[segment];
  return multiplyDivide(weight[segment], intoNs, time[segment]);
}

// Returns each row's time and weight in a range, and the rows in the order that a cut meets them.
function cutRows({ samples, segments, wholeRangeNs }, range) {
  const [fromNs, toNs] = [range[0], Math.min(range[1], wholeRangeNs)];
  const { account, durationRow } = samples;
  const [time, weight] = [0, 0].map(() => new Float64Array(account.length));
  const isMet = new Uint8Array(account.length);
  const order = new Int32Array(account.length);
  let metCount = 0;
  const meet = (row) => {
    if (!isMet[row]) order[metCount++] = row;
    isMet[row] = 1;
  };
  for (let segment = 0; segment < segments.time.length; segment++) {
    const startNs = segments.startNs[segment];
    if (startNs > toNs) break;
    const keptNs = Math.min(startNs + segments.time[segment], toNs) - Math.max(startNs, fromNs);
    if (keptNs < 0 || (!keptNs && segments.time[segment])) continue;
    const row = segments.row[segment];
    const keptWeight =
      weightUntil(segments, segment, toNs) - weightUntil(segments, segment, fromNs);
    meet(durationRow[row]);
    time[durationRow[row]] += keptNs;
    if (keptWeight) meet(row);
    weight[row] += keptWeight;
  }
  return { time, weight, order: order.subarray(0, metCount) };
}

// Measured times, and the weights that share them out.
class Strata {
  constructor(count) {
    [this.time, this.weight, this.givenWeight, this.givenTime] = [0, 0, 0, 0].map(
      () => new Float64Array(count),
    );
  }

  add(at, time, weight) {
    this.time[at] += time;
    this.weight[at] += weight;
  }

  settleWakeUps(running, waking, maxFactor) {
    const { time, weight } = this;
    if (!weight[running] || !weight[waking]) return;
    const both = time[running] + time[waking];
    const most = Math.min(time[waking], Math.floor(both / maxFactor) + 1) * maxFactor;
    time[waking] = Math.min(Math.max(both - weight[running], 0), most);
    time[running] = both - time[waking];
  }

  takeShare(at, time, weight) {
    if (!this.weight[at]) return time;
    if (!weight) return 0;
    const before = this.givenTime[at];
    this.givenWeight[at] += weight;
    this.givenTime[at] = multiplyDivide(this.time[at], this.givenWeight[at], this.weight[at]);
    return this.givenTime[at] - before;
  }
}

// Returns the accounts of all threads, the pools, and each account's pool or -1.
function addUpAccounts({ samples, scaling }, raw, hasThread) {
  const { accountCount, cpuAccount, wakingAccount, ownFactorMinNs, wakeUpMaxFactor } = scaling;
  const accounts = new Strata(hasThread.length * accountCount);
  const pools = new Strata(2 * accountCount);
  const poolOf = new Int32Array(accounts.time.length).fill(-1);
  const settle = (strata, first) =>
    strata.settleWakeUps(first + cpuAccount, first + wakingAccount, wakeUpMaxFactor);

  samples.account.forEach((account, row) => {
    accounts.add(samples.thread[row] * accountCount + account, raw.time[row], raw.weight[row]);
  });
  hasThread.forEach((isInView, thread) => {
    const first = thread * accountCount;
    const cpuNs = accounts.time[first + cpuAccount] + accounts.time[first + wakingAccount];
    for (let account = 1; account < accountCount; account++) {
      const at = first + account;
      const isCpu = account === cpuAccount || account === wakingAccount;
      if ((isCpu ? cpuNs : accounts.time[at]) >= ownFactorMinNs) continue;
      poolOf[at] = isInView * accountCount + account;
      pools.add(poolOf[at], accounts.time[at], accounts.weight[at]);
    }
    if (poolOf[first + cpuAccount] < 0) settle(accounts, first);
  });
  settle(pools, 0);
  settle(pools, accountCount);
  return { accounts, pools, poolOf };
}

// A counting sort, which keeps the order within each state.
function orderByState(rows, state) {
  const starts = new Int32Array(257);
  const sorted = new Int32Array(rows.length);
  for (let at = 0; at < rows.length; at++) starts[state[rows[at]] + 1]++;
  for (let value = 1; value < starts.length; value++) starts[value] += starts[value - 1];
  for (let at = 0; at < rows.length; at++) sorted[starts[state[rows[at]]]++] = rows[at];
  return sorted;
}

// Returns the samples with their `time` for these threads and this range, which may be null.
// `measuredTime` is a row's share of its own thread's account, where `time` may be of a pool.
// A row that the export left out has no `time`, and its share is only in `anyTime`.
export function scaleSamples(profile, hasThread, range) {
  const { samples, scaling } = profile;
  const { thread, account, lineNode, isExcluded } = samples;
  const raw = range ? cutRows(profile, range) : { time: samples.rawTime, weight: samples.weight };
  const { accounts, pools, poolOf } = addUpAccounts(profile, raw, hasThread);
  const [time, measuredTime, anyTime] = [0, 0, 0].map(() => new Float64Array(account.length));

  for (const row of orderByState(raw.order ?? thread.map((_, index) => index), samples.state)) {
    const at = thread[row] * scaling.accountCount + account[row];
    const own = account[row]
      ? accounts.takeShare(at, raw.time[row], raw.weight[row])
      : raw.time[row];
    anyTime[row] =
      poolOf[at] < 0 ? own : pools.takeShare(poolOf[at], raw.time[row], raw.weight[row]);
    if (lineNode[row]) time[row] = anyTime[row];
    if (lineNode[row] || isExcluded[row]) measuredTime[row] = own;
  }
  return { ...samples, time, measuredTime, anyTime };
}
