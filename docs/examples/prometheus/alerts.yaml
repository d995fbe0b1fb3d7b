# Alert rules for "kube-syncer run --listen". They match the construct's alarms.
# Every replica reports each sync, so each rule takes the worst of them.
groups:
  - name: kube-syncer
    rules:
      - alert: KubeSyncerStale
        expr: >-
          max by (namespace, sync) (kube_syncer_staleness_seconds) > 300
          unless on (namespace, sync) kube_syncer_phase{phase=~"paused|promoted"} == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Sync {{ $labels.sync }} is behind its source. Run: kube-syncer status --sync {{ $labels.sync }}"

      # A sync has no staleness until its first copy is in, which takes minutes for a large cluster.
      - alert: KubeSyncerStalenessUnknown
        expr: >-
          max by (namespace, sync) (kube_syncer_holds_lease)
          unless on (namespace, sync) kube_syncer_staleness_seconds
          unless on (namespace, sync) kube_syncer_phase{phase=~"paused|promoted"} == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Sync {{ $labels.sync }} has no whole copy, or no state. Run: kube-syncer doctor --sync {{ $labels.sync }}"

      - alert: KubeSyncerDown
        expr: absent(kube_syncer_holds_lease)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No kube-syncer process reports.

      # An object that waits a moment for its dependency is parked too, and needs nobody.
      - alert: KubeSyncerParked
        expr: max by (namespace, sync) (kube_syncer_parked_objects) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Sync {{ $labels.sync }} has objects that it cannot copy. Run: kube-syncer status --sync {{ $labels.sync }}"

      - alert: KubeSyncerHeld
        expr: max by (namespace, sync) (kube_syncer_held_deletes) > 0
        labels: { severity: warning }
        annotations:
          summary: "Sync {{ $labels.sync }} holds deletes that wait for approval. Run: kube-syncer status --sync {{ $labels.sync }}"

      - alert: KubeSyncerNotReady
        expr: max by (namespace, sync) (kube_syncer_readiness_problems) > 0
        labels: { severity: warning }
        annotations:
          summary: "Standby {{ $labels.sync }} would not take over. Run: kube-syncer readiness --sync {{ $labels.sync }}"

      - alert: KubeSyncerWorkerErrors
        expr: sum by (namespace, sync) (increase(kube_syncer_failed_windows_total[2m])) > 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "Sync {{ $labels.sync }} keeps failing. Its log says why."
