/** The node that the source has bound the Pod to. */
export const SOURCE_NODE = 'kube-syncer/source-node';
/** `Kind/name` of the source object's controller, or else of its first owner. */
export const OWNER = 'kube-syncer/owner';
/** Who chose the node of a Pod's copy: a `Placement`. */
export const PLACEMENT = 'kube-syncer/placement';
/** How often the Pod was brought back after a preemption in the target. Absent: never. */
export const PREEMPTIONS = 'kube-syncer/preemptions';
/** How often the Pod was brought back because its node left the target. Absent: never. */
export const DISPLACEMENTS = 'kube-syncer/displacements';
/** When a Pod began to wait, where its copy was made anew while it waited. */
export const WAITING_SINCE = 'kube-syncer/waiting-since';
/** The seconds of recorded time for which the copy waited for its node. A replay notes it. */
export const WAITED = 'kube-syncer/waited';
/** When the target placed a job whose run time is known. Under a replay it is on the recording's clock. */
export const STARTED = 'kube-syncer/started';
/** `FROM/TO`: when a job that has ended in the source ran there. It is removed once the copy has run for as long. */
export const OWED_RUN = 'kube-syncer/owed-run';
/** The seconds for which a job's copy ran past its time, if they are many. */
export const OVERRAN = 'kube-syncer/overran';
/** A job started late in a replay that did not wait for the scheduler, so its start may be mere lag. */
export const HURRIED = 'kube-syncer/hurried';
/** The source's Pod is terminating. */
export const TERMINATING = 'kube-syncer/terminating';

export type Placement = 'baseline' | 'pinned' | 'scheduler' | 'kept';
