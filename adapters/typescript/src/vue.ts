import {
  computed,
  type ComputedRef,
  getCurrentInstance,
  type MaybeRefOrGetter,
  onMounted,
  onScopeDispose,
  shallowRef,
  toValue,
  watch,
} from "vue";
import { FollowedRun, type RunActions, type UseRunOptions } from "./followed.ts";
import { partsOf } from "./request.ts";
import type { RunView } from "./view.ts";

export type { UseRunOptions };

export interface UseRun<T = unknown> extends RunActions {
  readonly view: ComputedRef<RunView<T>>;
  /** The server is out of reach, and is being tried again. The view is the last that was known. */
  readonly offline: ComputedRef<boolean>;
}

/**
 * Follows the run at a URL, or none while that is null. Each argument may be a ref or a getter, and a new
 * `url`, `method`, `json` or `body` starts a new run. Unmounting closes the connection. <KeepAlive> does not.
 */
export function useRun<T = unknown>(
  url: MaybeRefOrGetter<string | URL | null>,
  options: MaybeRefOrGetter<UseRunOptions<T>> = {},
): UseRun<T> {
  let run = new FollowedRun(toValue(url), toValue(options));
  let mayStart = !getCurrentInstance(); // a component that a server renders is never mounted, and sends nothing
  const shown = shallowRef(run.shown);

  function follow(next: FollowedRun<T>): void {
    if (next !== run) run.close();
    run = next;
    shown.value = next.shown;
    next.subscribe(() => (shown.value = next.shown));
    if (mayStart) next.start();
  }

  const asked = () => {
    const [target, given] = [toValue(url), { ...toValue(options) }];
    return { target, given, request: partsOf(target, given) };
  };
  watch(asked, async ({ target, given, request }, _, onCleanup) => {
    let isLatest = true;
    onCleanup(() => (isLatest = false));
    const differs = run.differsFrom(request);
    const isOther = typeof differs === "function" ? await differs() : differs;
    if (!isLatest) return;
    if (isOther) follow(new FollowedRun(target, given));
    else run.options = given;
  });
  watch(shown, ({ mistake }) => {
    if (mistake) throw mistake; // for onErrorCaptured
  });

  follow(run);
  if (!mayStart) {
    onMounted(() => {
      mayStart = true;
      run.start();
    });
  }
  onScopeDispose(() => run.close());
  return {
    view: computed(() => shown.value.view),
    offline: computed(() => shown.value.offline),
    stop: () => run.stop(),
    answer: (stage, value) => run.answer(stage, value),
  };
}
