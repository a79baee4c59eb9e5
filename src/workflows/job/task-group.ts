import { CancellationScope } from '@temporalio/workflow';

/** Tasks that run side by side. The first failure cancels the others, and is thrown once they have stopped. */
export interface TaskGroup {
  /** Runs `work`, which starts and adds the tasks, and then waits for all of them. */
  run(work: () => Promise<void>): Promise<void>;
  /** The promise that it returns never rejects. */
  add(task: Promise<void>): Promise<void>;
  hasFailed(): boolean;
}

export function createTaskGroup(): TaskGroup {
  const scope = new CancellationScope();
  const tasks: Promise<void>[] = [];
  let failure: { error: unknown } | undefined;
  return {
    async run(work) {
      await scope.run(work);
      await Promise.all(tasks);
      if (failure) throw failure.error;
    },
    add(task) {
      const settled = task.catch((error: unknown) => {
        failure ??= { error };
        scope.cancel();
      });
      tasks.push(settled);
      return settled;
    },
    hasFailed: () => failure !== undefined,
  };
}
