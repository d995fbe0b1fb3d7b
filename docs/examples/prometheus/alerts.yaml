# Alert rules for "kube-syncer run --listen". They match the construct's alarms.
groups:
  - name: kube-syncer
    rules:
      # A replica that cannot read the state goes by an older one, so the lowest reading is the true one.
      - alert: KubeSyncerStale
        expr: min by (namespace, sync) (kube_syncer_staleness_seconds) > 300
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Sync {{ $labels.sync }} is behind its source. Run: kube-syncer status --sync {{ $labels.sync }}"

      - alert: KubeSyncerStalenessUnknown
        expr: >-
          group by (namespace, sync) (kube_syncer_holds_lease)
          unless on (namespace, sync) kube_syncer_staleness_seconds
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Sync {{ $labels.sync }} has no state that can be read. Run: kube-syncer doctor --sync {{ $labels.sync }}"

      # The second part finds an installation that has fallen silent while another still reports.
      - alert: KubeSyncerDown
        expr: >-
          absent(kube_syncer_holds_lease)
          or (
            group by (namespace) (present_over_time(kube_syncer_holds_lease[1d]))
            unless on (namespace) kube_syncer_holds_lease
          )
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "No kube-syncer process reports{{ with $labels.namespace }} in {{ . }}{{ end }}."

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

      # The next try makes up for one mishap, so these two wait for a second within 40 minutes.
      - alert: KubeSyncerWorkerErrors
        expr: >-
          count_over_time(
            group by (namespace, sync) (
              kube_syncer_failed_windows_total > kube_syncer_failed_windows_total offset 1m
            )[40m:1m]
          ) >= 2
        labels: { severity: warning }
        annotations:
          summary: "Sync {{ $labels.sync }} keeps failing. Its log says why."

      - alert: KubeSyncerRestarts
        expr: max by (namespace) (changes(kube_syncer_start_time_seconds[40m])) >= 2
        labels: { severity: warning }
        annotations:
          summary: A kube-syncer process keeps restarting, as when it runs out of memory.
