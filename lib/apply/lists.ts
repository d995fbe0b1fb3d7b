import { Watermark } from '../base/watermark.ts';
import { compareVersions } from '../kube/objects.ts';
import type { ListRequest } from '../state/records.ts';

export type ListPosition = Pick<ListRequest, 'scope' | 'continue' | 'turn'>;

export interface ListFailure {
  side: 'source' | 'target';
  error: unknown;
}

/** `failure` is that of the last try, and stands until a list succeeds. */
type State =
  | { is: 'idle' }
  | { is: 'owed'; request: ListRequest; failure?: ListFailure }
  | {
      is: 'running';
      request: ListRequest;
      progress: Watermark<ListPosition>;
      next?: ListRequest;
      failure?: ListFailure;
    }
  /** The resource is optional, and the source forbids reading it. A later window may be allowed to. */
  | { is: 'forbidden'; request?: ListRequest };

/** Where a channel stands with its lists. */
export class Lists {
  #state: State;
  #count = 0;
  /** `deferring`: an object was put off until the first list is in, so a second list must follow. */
  #first: 'pending' | 'deferring' | 'in';
  /** The number of the list that will have given every copy its new shape. */
  #reshapedBy: number | undefined;

  constructor(owed: ListRequest | undefined, hasFirst: boolean) {
    this.#state = owed ? { is: 'owed', request: owed } : { is: 'idle' };
    this.#first = hasFirst ? 'in' : 'pending';
  }

  get state(): Readonly<State> {
    return this.#state;
  }

  /** How many lists have begun. An inventory entry notes the last one that covered its key. */
  get count(): number {
    return this.#count;
  }

  get hasFirst(): boolean {
    return this.#first === 'in';
  }

  get isReshaping(): boolean {
    return this.#reshapedBy !== undefined;
  }

  /** A list is owed or under way. */
  get isBusy(): boolean {
    return this.#state.is === 'owed' || this.#state.is === 'running';
  }

  get isForbidden(): boolean {
    return this.#state.is === 'forbidden';
  }

  get failure(): ListFailure | undefined {
    return 'failure' in this.#state ? this.#state.failure : undefined;
  }

  /** What the next window must list if this one ends now. */
  get unfinished(): ListRequest | undefined {
    const state = this.#state;
    if (state.is !== 'running') return state.is === 'idle' ? undefined : state.request;
    if (state.next) return merge(state.request, state.next);
    const { verifyAfter, audit, newConfig } = state.request;
    return { verifyAfter, audit, newConfig, ...state.progress.position };
  }

  /** Asks for a whole list, from the start. */
  request(request: ListRequest = {}): void {
    const state = this.#state;
    if (state.is === 'idle') this.#state = { is: 'owed', request: merge(undefined, request) };
    else if (state.is === 'running') state.next = merge(state.next, request);
    else state.request = merge(state.request, request);
  }

  /** The copies' shape has changed, although their sources have not. */
  reshape(): void {
    if (!this.hasFirst && this.#count === 0 && this.unfinished?.scope === undefined) return;
    this.#reshapedBy = this.#count + 1;
    this.request();
  }

  /** Begins the list that is owed, if there is one. */
  begin(): { request: ListRequest; progress: Watermark<ListPosition> } | undefined {
    if (this.#state.is !== 'owed') return undefined;
    const { request, failure } = this.#state;
    const progress = new Watermark<ListPosition>({
      scope: request.scope,
      continue: request.continue,
      turn: request.turn,
    });
    this.#state = { is: 'running', request, progress, failure };
    this.#count++;
    return { request, progress };
  }

  finish(): void {
    const state = this.#state;
    if (state.is !== 'running') return;
    this.#state = state.next ? { is: 'owed', request: state.next } : { is: 'idle' };
    if (this.#first === 'deferring') this.request();
    this.#first = 'in';
    if (this.#count >= (this.#reshapedBy ?? 0)) this.#reshapedBy = undefined;
  }

  /** What is left of the running list is owed again. */
  fail(failure: ListFailure): void {
    if (this.#state.is === 'running') this.#state = { is: 'owed', request: this.unfinished ?? {}, failure };
  }

  forbid(): void {
    this.#state = { is: 'forbidden', request: this.unfinished };
  }

  /** An object is put off until the first list is in. */
  defer(): void {
    if (this.hasFirst) this.request();
    else this.#first = 'deferring';
  }
}

function merge(a: ListRequest | undefined, b: ListRequest): ListRequest {
  const earlier = !b.verifyAfter || compareVersions(a?.verifyAfter, b.verifyAfter) < 0 ? a : b;
  const audit = (!a || a.audit) && b.audit ? true : undefined;
  return { verifyAfter: earlier?.verifyAfter, audit, newConfig: a?.newConfig ?? b.newConfig };
}
