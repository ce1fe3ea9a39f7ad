// Plays one pool's rules and jobs forward in time, through the code that plans a run.
import { isRefusal, type Forecast, type ForecastEntry } from '../../../shared/engine/forecast.ts';
import { activeFreeze } from '../../../shared/engine/gates.ts';
import type { RunTemplate } from '../../../shared/policy/schema.ts';
import { modeOf } from '../../../shared/policy/select.ts';
import type { ActivePolicy } from '../../../shared/policy/source.ts';
import { DAY } from '../../../shared/time/duration.ts';
import { failedAt, type FailedAttempt } from './attempts.ts';
import {
  actionFor,
  isAsleep,
  isNormal,
  nameOfState,
  onlyUndoes,
  sameState,
  type DesiredState,
} from './desired-state.ts';
import type { ComingRefusal, ComingResize } from './forecast-entries.ts';
import type { Input } from './input.ts';
import { permittedState } from './permitted.ts';
import { isDisruptive, planChange } from './planned-change.ts';
import { findRefusals } from './preconditions.ts';
import type { ProjectedPool } from './projected-pool.ts';
import { hasReached } from './records.ts';
import { dueBySchedule, dueNow, nextSpanEdge, standingRequest } from './schedule.ts';
import { totalNodes } from './settings.ts';
import { terraformRefusal } from './terraform.ts';

/** A span looks only so far ahead, so one that knows of no change is asked again this much later. */
const ASK_AGAIN_MS = 7 * DAY;

/** One run of a job that sizes pools. */
export interface JobRun {
  entry: ForecastEntry;
  template: RunTemplate;
}

function asIfEnforced(policy: ActivePolicy): ActivePolicy {
  const resize = policy.resize.map((rule) => ({ ...rule, mode: 'enforce' as const }));
  return { ...policy, mode: 'enforce', releasedAt: undefined, resize };
}

/** The runs on one pool, in order. */
export class Timeline {
  readonly #view: Forecast;
  readonly #wholePolicy: ActivePolicy;
  readonly #projected: ProjectedPool;
  readonly #jobs: JobRun[];
  readonly #entries: ForecastEntry[] = [];
  #policy: ActivePolicy;
  #now: number;
  #failed: FailedAttempt | undefined;
  /** The schedule's run that is waiting for the end of a freeze, and when the schedule next changes. */
  #frozen: { desired: DesiredState; until: number } | undefined;
  /** False once the timeline shows what would happen if the rules that only observe were enforced. */
  #enforced = true;
  /** The rule behind the last change, which the end of that change is also listed under. */
  #lastRule: string | undefined;

  /** `policy` has only the resize rules that cover this pool. */
  constructor(
    view: Forecast,
    policy: ActivePolicy,
    projected: ProjectedPool,
    jobs: JobRun[],
    failed?: FailedAttempt,
  ) {
    this.#view = view;
    this.#wholePolicy = policy;
    this.#projected = projected;
    this.#jobs = jobs.toSorted((a, b) => a.entry.at - b.entry.at);
    this.#policy = { ...policy, resize: policy.resize.filter((rule) => modeOf(policy, rule) === 'enforce') };
    this.#now = view.now;
    this.#failed = failed;
    this.#lastRule = projected.record.adjustment?.rule;
  }

  play(): ForecastEntry[] {
    const { until, quick } = this.#view;
    const onlyObserved = this.#policy.resize.length === 0 && !this.#jobs.some(({ entry }) => entry.enforced);
    while (this.#now < until) {
      const next = this.#followSchedule();
      const { adjustment, override } = this.#projected.record;
      // Rules in observe mode are played as if enforced, once any real sleep, peak or request is over.
      const isUntouched = !adjustment && !override;
      if (onlyObserved && this.#enforced && isUntouched) {
        this.#policy = asIfEnforced(this.#wholePolicy);
        this.#enforced = false;
        continue;
      }
      // A quick forecast needs only the next change.
      if (quick && this.#entries.some((entry) => !isRefusal(entry))) break;

      const [job] = this.#jobs;
      if (job && job.entry.at <= this.#now) {
        this.#runJob(job);
        this.#jobs.shift();
        continue;
      }
      this.#now = Math.min(next, job?.entry.at ?? Infinity);
    }
    return this.#entries;
  }

  get #scheduleView() {
    return { policy: this.#policy, cluster: this.#view.cluster, now: this.#now };
  }

  /** Does what a reconciliation would do now. Returns when there may next be something to do. */
  #followSchedule(): number {
    const scheduleView = this.#scheduleView;
    const { pool, record } = this.#projected;
    this.#frozen = undefined;
    this.#updateOverride();
    const due = dueNow(scheduleView, pool, record);
    const next = due.until ?? this.#nextEdge();
    const desired = permittedState(scheduleView, pool, record, due.desired);
    const isPermitted = sameState(desired, due.desired);

    const failed = this.#failed;
    const hasFailed =
      failed !== undefined && scheduleView.now < failed.until && sameState(failed.desired, desired);
    if (isPermitted && hasFailed) return Math.min(next, failed.until);

    // A wake-up can leave nodes of a peak behind, which a second run takes away.
    for (let runs = 0; runs < 2 && !hasReached(record, desired); runs++) {
      const frozenUntil = this.#moveTo(desired, isPermitted ? due.rule?.id : undefined);
      if (frozenUntil === undefined) continue;
      this.#frozen = { desired, until: next };
      return Math.min(next, frozenUntil);
    }
    if (!isPermitted) {
      const reason = terraformRefusal(scheduleView.policy, scheduleView.cluster, pool);
      this.#refuse(actionFor(desired, due.desired), due.rule?.id, reason);
    }
    return next;
  }

  /** A request with no end lasts until the schedule's next change, and one that has ended is dropped. */
  #updateOverride(): void {
    const { pool, record } = this.#projected;
    record.override = standingRequest(this.#scheduleView, pool, record);
    if (!record.override) return;
    const until = record.override.until ?? dueBySchedule(this.#scheduleView, pool, record).until;
    record.override = this.#now < (until ?? Infinity) ? { ...record.override, until } : undefined;
  }

  #nextEdge(): number {
    return Math.min(nextSpanEdge(this.#policy.resize, this.#now), this.#now + ASK_AGAIN_MS);
  }

  /** Plays the run that a reconciliation starts. If a freeze holds it back, returns when that ends. */
  #moveTo(desired: DesiredState, rule: string | undefined): number | undefined {
    const projected = this.#projected;
    const from = projected.record.adjustment?.desired ?? {};
    const action = actionFor(from, desired);
    const planned = planChange(
      { ...this.#scheduleView, run: { id: '', action }, input: {}, triggerData: { desired } },
      projected,
    );
    if ('kind' in planned) return undefined;

    const disrupts = this.#view.quick ? this.#mayShrink(from, desired) : isDisruptive(planned);
    const frozen = disrupts ? activeFreeze(this.#scheduleView) : undefined;
    if (frozen) return frozen.until ?? Infinity;
    const listedUnder = onlyUndoes(action, desired, rule)
      ? (this.#lastRule ?? rule)
      : (rule ?? this.#lastRule);
    this.#add(action, listedUnder, projected.apply(action, planned), this.#enforced);
    this.#lastRule = rule;
    return undefined;
  }

  /** A quick forecast has not read the pool's size, so it goes by the desired states. */
  #mayShrink(from: DesiredState, to: DesiredState): boolean {
    if (isAsleep(to)) return !isAsleep(from) || (to.sleepSize ?? 0) <= (from.sleepSize ?? 0);
    return !this.#projected.live.autoscaling.enabled && (to.atLeast ?? 0) < (from.atLeast ?? 0);
  }

  #runJob({ entry, template }: JobRun): void {
    const projected = this.#projected;
    const { action, rule } = entry;
    const run = { id: `${rule ?? ''} ${entry.at}`, action };
    const runView = { ...this.#scheduleView, run, input: template as Input, triggerData: undefined };
    const planned = planChange(runView, projected);
    if ('kind' in planned) return this.#add(action, rule, `${action}, with nothing to do`, entry.enforced);

    const frozen = isDisruptive(planned) ? activeFreeze(this.#scheduleView) : undefined;
    const blockers = [...findRefusals(runView, projected.pool, planned), ...planned.blockers].map(
      ({ reason }) => reason,
    );
    if (frozen) blockers.push(frozen.reason);
    if (blockers.length > 0) return this.#refuse(action, rule, blockers.join(' '));

    // A job in observe mode changes the projected pool only if no enforced rule or job does.
    const isPlayed = entry.enforced || (!this.#enforced && !template.dryRun);
    if (!isPlayed) return this.#add(action, rule, `${action}, only planned`, false);
    const requestBefore = projected.record.override?.run;
    this.#add(action, rule, projected.apply(action, planned), entry.enforced);
    if (planned.desired) this.#lastRule = rule;
    // A job supersedes the run that is waiting. Only a resize keeps the schedule from a new attempt at a sleep or a peak.
    if (projected.record.override?.run !== requestBefore) this.#failed = undefined;
    else if (action === 'resize' && this.#frozen && !isNormal(this.#frozen.desired))
      this.#failed = failedAt(this.#now, this.#frozen.desired, this.#frozen.until);
  }

  #add(action: string, rule: string | undefined, text: string, enforced: boolean): void {
    const { pool, live, record, surplusNodes } = this.#projected;
    const state = nameOfState(record.adjustment?.desired);
    const size = this.#view.quick ? { text: action } : { text, nodes: totalNodes(live.nodes), surplusNodes };
    const change: ComingResize = { at: this.#now, action, pool: pool.name, rule, enforced, state, ...size };
    this.#entries.push(change);
  }

  #refuse(action: string, rule: string | undefined, text: string): void {
    if (this.#now < this.#view.from) return;
    if (this.#entries.some((each) => isRefusal(each) && each.rule === rule && each.text === text)) return;
    const pool = this.#projected.pool.name;
    const refusal: ComingRefusal = {
      at: this.#now,
      action,
      pool,
      rule,
      enforced: this.#enforced,
      text,
      refused: true,
    };
    this.#entries.push(refusal);
  }
}
