/** The table's one key: a string, and the partition key. */
export const TABLE_KEY = 'key';

/** The record in which the dispatcher leaves the worker's ARN. Every key of a sync has a slash or a colon. */
export const WORKER_KEY = 'worker';
