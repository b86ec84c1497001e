rule_files: [../../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a leak fires, lasts through a change of pod, and clears
    interval: 1m
    input_series:
      - {series: 'inventoryd_leaked_objects{cluster_namespace="ops",cluster_name="dev",kind="Secret",reason="stuck",instance="a"}', values: 2x9 stale}
      - {series: 'inventoryd_leaked_objects{cluster_namespace="ops",cluster_name="dev",kind="Secret",reason="stuck",instance="b"}', values: _x10 2x10 stale}
    alert_rule_test:
      - {alertname: InventorydObjectsLeaked, eval_time: 14m}
      - {alertname: InventorydObjectsLeaked, eval_time: 22m}
      - alertname: InventorydObjectsLeaked
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster_namespace: ops, cluster_name: dev, kind: Secret, reason: stuck, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydobjectsleaked
              summary: Objects have outlived their cluster.
              description: "ops/dev has left 2 of kind Secret behind (stuck). Run: inventoryd leaks -n ops"

  - name: what waits for an approval is no fault, and a mass removal is one at once
    interval: 1m
    input_series:
      - {series: 'inventoryd_leaked_objects{cluster_namespace="ops",cluster_name="dev",kind="Secret",reason="awaiting-approval"}', values: 2x30}
      - {series: 'inventoryd_mass_removal_clusters{job="inventoryd"}', values: 0x4 25x4 0x5}
    alert_rule_test:
      - {alertname: InventorydObjectsLeaked, eval_time: 30m}
      - {alertname: InventorydMassRemoval, eval_time: 4m}
      - {alertname: InventorydMassRemoval, eval_time: 10m}
      - alertname: InventorydMassRemoval
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: inventoryd, severity: critical}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydmassremoval
              summary: Many clusters have lost their anchors at once.
              description: "inventoryd holds the removal of 25 clusters, and deletes nothing of theirs until someone approves. Run: inventoryd remove --waiting -A --dry-run"

  - name: only a long block fires
    interval: 1m
    input_series:
      - {series: 'inventoryd_cluster_phase{cluster_namespace="ops",cluster_name="dev",phase="Blocked"}', values: 1x70 stale}
      - {series: 'inventoryd_cluster_phase{cluster_namespace="ops",cluster_name="other",phase="Active"}', values: 1x80}
    alert_rule_test:
      - {alertname: InventorydRemovalBlocked, eval_time: 59m}
      - {alertname: InventorydRemovalBlocked, eval_time: 72m}
      - alertname: InventorydRemovalBlocked
        eval_time: 61m
        exp_alerts:
          - exp_labels: {cluster_namespace: ops, cluster_name: dev, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydremovalblocked
              summary: A removal cannot finish.
              description: "The removal of ops/dev has been blocked for an hour. Its condition Blocked says what it waits for."

  - name: the last four hours of a grace period fire
    interval: 1m
    input_series:
      - {series: 'inventoryd_time_until_removal_seconds{cluster_namespace="ops",cluster_name="dev"}', values: 15000-60x30 stale}
    alert_rule_test:
      - {alertname: InventorydRemovalImminent, eval_time: 10m}
      - {alertname: InventorydRemovalImminent, eval_time: 32m}
      - alertname: InventorydRemovalImminent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cluster_namespace: ops, cluster_name: dev, severity: info}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydremovalimminent
              summary: A grace period is about to end.
              description: "The removal of ops/dev starts in 3h 50m 0s. Run: inventoryd plan -n ops dev"

  - name: an unready cluster fires, and a removed one does not
    interval: 1m
    input_series:
      - {series: 'inventoryd_cluster_ready{cluster_namespace="ops",cluster_name="dev"}', values: 0x40 1x5}
      - {series: 'inventoryd_cluster_phase{cluster_namespace="ops",cluster_name="dev",phase="Active"}', values: 1x50}
      - {series: 'inventoryd_cluster_ready{cluster_namespace="ops",cluster_name="old"}', values: 0x50}
      - {series: 'inventoryd_cluster_phase{cluster_namespace="ops",cluster_name="old",phase="Removed"}', values: 1x50}
    alert_rule_test:
      - {alertname: InventorydClusterNotReady, eval_time: 29m}
      - {alertname: InventorydClusterNotReady, eval_time: 42m}
      - alertname: InventorydClusterNotReady
        eval_time: 31m
        exp_alerts:
          - exp_labels: {cluster_namespace: ops, cluster_name: dev, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydclusternotready
              summary: A cluster may be leaking unseen.
              description: "ops/dev has not been ready for 30 minutes. Its condition Ready says why."

  - name: failing kinds fire, and denied ones do not
    interval: 1m
    input_series:
      - {series: 'inventoryd_unreadable_kinds{cluster_namespace="ops",cluster_name="dev",cause="failing"}', values: 2x40 0x5}
      - {series: 'inventoryd_unreadable_kinds{cluster_namespace="ops",cluster_name="dev",cause="denied"}', values: 50x50}
    alert_rule_test:
      - {alertname: InventorydWatchesFailing, eval_time: 29m}
      - {alertname: InventorydWatchesFailing, eval_time: 42m}
      - alertname: InventorydWatchesFailing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {cluster_namespace: ops, cluster_name: dev, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydwatchesfailing
              summary: Some kinds cannot be watched.
              description: "2 kinds cannot be read on the target of ops/dev. Its condition KindsUnreadable names them."

  - name: refusals fire while they go on, and conflicts do not
    interval: 1m
    input_series:
      - {series: 'inventoryd_deletes_total{job="inventoryd",outcome="refused"}', values: 0+1x40 40x30}
      - {series: 'inventoryd_deletes_total{job="inventoryd",outcome="conflict"}', values: 0+5x70}
    alert_rule_test:
      - {alertname: InventorydDeletesFailing, eval_time: 20m}
      - {alertname: InventorydDeletesFailing, eval_time: 60m}
      - alertname: InventorydDeletesFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: inventoryd, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventoryddeletesfailing
              summary: Deletes keep failing.
              description: "DELETE requests of inventoryd have been refused or failing for 30 minutes. Run: inventoryd leaks -A"

  - name: a full disk fires
    interval: 1m
    input_series:
      - {series: 'inventoryd_store_writable{job="inventoryd"}', values: 1 1 0x5 1x5}
    alert_rule_test:
      - {alertname: InventorydStoreUnwritable, eval_time: 3m}
      - {alertname: InventorydStoreUnwritable, eval_time: 9m}
      - alertname: InventorydStoreUnwritable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: inventoryd, severity: critical}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydstoreunwritable
              summary: The inventory cannot be written.
              description: "inventoryd records and deletes nothing. Its volume is probably full."

  - name: slow commits fire, and fast ones do not
    interval: 1m
    input_series:
      - {series: 'inventoryd_store_commit_duration_seconds_bucket{job="slow",le="1.024"}', values: 0+90x40}
      - {series: 'inventoryd_store_commit_duration_seconds_bucket{job="slow",le="2.048"}', values: 0+100x40}
      - {series: 'inventoryd_store_commit_duration_seconds_bucket{job="slow",le="+Inf"}', values: 0+100x40}
      - {series: 'inventoryd_store_commit_duration_seconds_bucket{job="fast",le="0.008"}', values: 0+100x40}
      - {series: 'inventoryd_store_commit_duration_seconds_bucket{job="fast",le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: InventorydStoreSlow, eval_time: 20m}
      - alertname: InventorydStoreSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: slow, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydstoreslow
              summary: The inventory's volume is slow.
              description: "One commit in a hundred of slow takes over a second."

  - name: a shard with no leader fires, and a standby does not
    interval: 1m
    input_series:
      - {series: 'inventoryd_leading{job="inventoryd",instance="a"}', values: 1x20 0x20}
      - {series: 'inventoryd_leading{job="inventoryd",instance="b"}', values: 0x40}
    alert_rule_test:
      - {alertname: InventorydNotLeading, eval_time: 20m}
      - alertname: InventorydNotLeading
        eval_time: 32m
        exp_alerts:
          - exp_labels: {job: inventoryd, severity: critical}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydnotleading
              summary: No daemon runs this shard's clusters.
              description: "inventoryd cannot get its Lease or cannot list TrackedClusters. Its /readyz says which."

  - name: a silent shard fires, and an upgraded one does not
    interval: 1m
    input_series:
      - {series: 'inventoryd_build_info{job="inventoryd",version="v1"}', values: 1x5 stale}
      - {series: 'inventoryd_build_info{job="inventoryd",version="v2"}', values: _x8 1x30}
      - {series: 'inventoryd_build_info{job="inventoryd-east",version="v1"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: InventorydDown, eval_time: 12m}
      - alertname: InventorydDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: inventoryd-east, severity: critical}
            exp_annotations:
              runbook_url: docs/runbook.md#inventoryddown
              summary: inventoryd is not being scraped.
              description: "inventoryd-east has sent no metrics for 10 minutes, so no other alert of inventoryd can fire for it."

  - name: a failed copy fires, and so does a failed kind
    interval: 1m
    input_series:
      - {series: 'inventoryd_sync_failed_objects{cluster_namespace="ops",cluster_name="dev",kind="Secret",reason="Denied"}', values: 1x9 stale}
      - {series: 'inventoryd_sync_failed_kinds{cluster_namespace="ops",cluster_name="dev"}', values: 0x9 1x10 0x5}
    alert_rule_test:
      - {alertname: InventorydSyncFailing, eval_time: 14m}
      - {alertname: InventorydSyncFailing, eval_time: 22m}
      - alertname: InventorydSyncFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cluster_namespace: ops, cluster_name: dev, severity: warning}
            exp_annotations:
              runbook_url: docs/runbook.md#inventorydsyncfailing
              summary: The built-in syncer cannot copy everything.
              description: "Some sources of ops/dev have no right copy. Its condition Synced says why."
