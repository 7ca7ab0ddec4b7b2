# Alert rules for pawl-fleet, whose scrape job must be named pawl-fleet.
# Every replica shows the whole fleet, so the rules on needs drop the instance.
groups:
  - name: pawl-fleet
    rules:
      - alert: PawlNeedIsUrgent
        expr: max without (instance) (pawl_fleet_need_since_seconds{kind=~"freeze|quiet|halted|stranded|bundle-damaged|bundle-unfetchable"})
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.kind }}: {{ $labels.subject }}"
          description: pawl-fleet status has the reason and the next step.

      - alert: PawlNeedWaits
        expr: max without (instance) (pawl_fleet_need_since_seconds{kind!~"freeze|quiet|halted|stranded|bundle-damaged|bundle-unfetchable"})
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.kind }}: {{ $labels.subject }}"
          description: pawl-fleet status has the reason and the next step.

      # A server in one of these states can send no webhook.
      - alert: PawlServerIsDown
        expr: up{job="pawl-fleet"} == 0 or absent(up{job="pawl-fleet"})
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Prometheus cannot scrape pawl-fleet.

      - alert: PawlServerCannotWrite
        expr: pawl_fleet_database_writable == 0
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database, and gives out no install."

      - alert: PawlServerIsBusy
        expr: rate(pawl_fleet_refusals_total{code="server-busy"}[5m]) > 0
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.instance }} is near its limit of connections, and turns devices away."
