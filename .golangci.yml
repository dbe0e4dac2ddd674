version: "2"

run:
  build-tags: [compat, slow]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam

  exclusions:
    presets: [std-error-handling]

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports run one way:
    #
    #   cmd -> klamm -> handlers -> coordinator/* -> replica -> log
    #                   handlers -> wire
    #
    # A rule with an allow list names all that its layer may import from this module. Tests may import upward.
    # A name matches by prefix, or exactly if it ends in $.
    depguard:
      rules:
        log:
          files: ["${base-path}/log/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/klamm/klamm/internal/batch
            - github.com/klamm/klamm/internal/buffer
            - github.com/klamm/klamm/internal/disk
            - github.com/klamm/klamm/internal/errcode
            - github.com/klamm/klamm/internal/uuid
            - github.com/klamm/klamm/log
          deny:
            - pkg: github.com/klamm/klamm
              desc: log knows nothing about brokers

        wire:
          files: ["${base-path}/wire/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/klamm/klamm/internal/buffer
            - github.com/klamm/klamm/internal/disk
            - github.com/klamm/klamm/internal/errcode
            - github.com/klamm/klamm/wire
          deny:
            - pkg: github.com/klamm/klamm
              desc: wire knows nothing about topics

        replica:
          files: ["${base-path}/replica/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/klamm/klamm/internal/
            - github.com/klamm/klamm/log
            - github.com/klamm/klamm/replica
          deny:
            - pkg: github.com/klamm/klamm
              desc: replica stands on log alone

        coordinator:
          files: ["${base-path}/coordinator/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/klamm/klamm/coordinator/
            - github.com/klamm/klamm/internal/
            - github.com/klamm/klamm/log
            - github.com/klamm/klamm/replica
          deny:
            - pkg: github.com/klamm/klamm
              desc: coordinators stand on replica and log alone

        wiring:
          files: ["${base-path}/handlers/**", "${base-path}/internal/cluster/**", "!$test"]
          deny:
            - pkg: github.com/klamm/klamm$
              desc: package klamm wires the parts, and none of them calls it

        membership:
          files: ["${base-path}/log/**", "${base-path}/replica/**", "${base-path}/coordinator/**", "!$test"]
          deny:
            - pkg: github.com/klamm/klamm/internal/cluster
              desc: cluster drives these layers, so they cannot call it

        leaves:
          files:
            - "${base-path}/internal/{batch,buffer,config,disk,errcode,metadata,uuid}/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/klamm/klamm/internal/
          deny:
            - pkg: github.com/klamm/klamm
              desc: every layer imports these packages, so they import no layer

        cluster:
          files: ["${base-path}/internal/cluster/**", "!$test"]
          deny:
            - pkg: github.com/klamm/klamm/handlers
              desc: handlers call cluster, not the other way round
            - pkg: github.com/klamm/klamm/wire
              desc: only handlers speak to wire

        messages:
          files: ["${base-path}/log/**", "${base-path}/replica/**", "${base-path}/coordinator/**", "!$test"]
          deny:
            - pkg: github.com/twmb/franz-go/pkg/kmsg
              desc: only handlers and peer build requests and responses

        commands:
          files: ["${base-path}/cmd/**", "!$test"]
          deny:
            - pkg: github.com/klamm/klamm/coordinator
              desc: commands start a broker through package klamm
            - pkg: github.com/klamm/klamm/handlers
              desc: commands start a broker through package klamm
            - pkg: github.com/klamm/klamm/replica
              desc: commands start a broker through package klamm
            - pkg: github.com/klamm/klamm/wire
              desc: commands start a broker through package klamm

        exporters:
          files: ["$all", "!${base-path}/cmd/klamm/**", "!$test"]
          deny:
            - pkg: go.opentelemetry.io/otel/exporters/otlp
              desc: only cmd/klamm links the OTLP exporters, so that embedding stays light

        logging:
          deny:
            - pkg: log$
              desc: log through log/slog
