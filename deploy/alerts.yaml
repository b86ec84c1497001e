# Prometheus rules for inventoryd. Each aggregates the pod's own labels away, so
# that an alert lasts through a restart. Replace docs/runbook.md with the URL at
# which you serve that page, as the chart's prometheusRule.runbookURL does.
groups:
  - name: inventoryd
    rules:
      - alert: InventorydObjectsLeaked
        # To wait for an approval is what an operator has chosen.
        expr: max by (cluster_namespace, cluster_name, kind, reason) (inventoryd_leaked_objects{reason!="awaiting-approval"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventorydobjectsleaked
          summary: Objects have outlived their cluster.
          description: >-
            {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has left {{ $value }} of kind {{ $labels.kind }}
            behind ({{ $labels.reason }}). Run: inventoryd leaks -n {{ $labels.cluster_namespace }}

      - alert: InventorydMassRemoval
        expr: max by (job) (inventoryd_mass_removal_clusters) > 0
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#inventorydmassremoval
          summary: Many clusters have lost their anchors at once.
          description: >-
            {{ $labels.job }} holds the removal of {{ $value }} clusters, and deletes nothing of theirs until someone approves.
            Run: inventoryd remove --waiting -A --dry-run

      - alert: InventorydRemovalBlocked
        expr: max by (cluster_namespace, cluster_name) (inventoryd_cluster_phase{phase="Blocked"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventorydremovalblocked
          summary: A removal cannot finish.
          description: >-
            The removal of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has been blocked for an hour.
            Its condition Blocked says what it waits for.

      - alert: InventorydRemovalImminent
        expr: min by (cluster_namespace, cluster_name) (inventoryd_time_until_removal_seconds) < 4 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          runbook_url: docs/runbook.md#inventorydremovalimminent
          summary: A grace period is about to end.
          description: >-
            The removal of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} starts in {{ $value | humanizeDuration }}.
            Run: inventoryd plan -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}

      - alert: InventorydClusterNotReady
        expr: >-
          max by (cluster_namespace, cluster_name) (inventoryd_cluster_ready) == 0
          and on (cluster_namespace, cluster_name) inventoryd_cluster_phase{phase=~"Pending|Active"}
        for: 30m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventorydclusternotready
          summary: A cluster may be leaking unseen.
          description: >-
            {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has not been ready for 30 minutes.
            Its condition Ready says why.

      - alert: InventorydWatchesFailing
        # An identity with few rights is denied kinds by design, so those do not count.
        expr: max by (cluster_namespace, cluster_name) (inventoryd_unreadable_kinds{cause="failing"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventorydwatchesfailing
          summary: Some kinds cannot be watched.
          description: >-
            {{ $value }} kinds cannot be read on the target of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}.
            Its condition KindsUnreadable names them.

      - alert: InventorydSyncFailing
        expr: max by (cluster_namespace, cluster_name) (inventoryd_sync_failed_objects or inventoryd_sync_failed_kinds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventorydsyncfailing
          summary: The built-in syncer cannot copy everything.
          description: >-
            Some sources of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} have no right copy.
            Its condition Synced says why.

      - alert: InventorydDeletesFailing
        expr: sum by (job) (increase(inventoryd_deletes_total{outcome=~"refused|failed"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventoryddeletesfailing
          summary: Deletes keep failing.
          description: "DELETE requests of {{ $labels.job }} have been refused or failing for 30 minutes. Run: inventoryd leaks -A"

      - alert: InventorydStoreUnwritable
        expr: min by (job) (inventoryd_store_writable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#inventorydstoreunwritable
          summary: The inventory cannot be written.
          description: "{{ $labels.job }} records and deletes nothing. Its volume is probably full."

      - alert: InventorydStoreSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(inventoryd_store_commit_duration_seconds_bucket[10m]))) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#inventorydstoreslow
          summary: The inventory's volume is slow.
          description: "One commit in a hundred of {{ $labels.job }} takes over a second."

      - alert: InventorydNotLeading
        expr: max by (job) (inventoryd_leading) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#inventorydnotleading
          summary: No daemon runs this shard's clusters.
          description: "{{ $labels.job }} cannot get its Lease or cannot list TrackedClusters. Its /readyz says which."

      - alert: InventorydDown
        # Goes by who has reported lately, so it needs no job's name.
        expr: max by (job) (max_over_time(inventoryd_build_info[1d])) unless on (job) inventoryd_build_info
        for: 10m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#inventoryddown
          summary: inventoryd is not being scraped.
          description: "{{ $labels.job }} has sent no metrics for 10 minutes, so no other alert of inventoryd can fire for it."
