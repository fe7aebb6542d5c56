# The papers' own schedules. DEMVC's is exact; docs/baselines.md says where the baselines' differ.
schedule: paper
precision: fp32
seeds: [0, 1, 2, 3, 4]

pretrainings:
  conv: &full_pretraining
    {pretrain_epochs: 500, pretrain_steps: null, pretrain_batch_size: 256, pretrain_optimiser: adam, pretrain_rate: 0.001}
  warped: *full_pretraining
  dense: {<<: *full_pretraining, pretrain_epochs: 2500, pretrain_steps: 100000}
  kscn: &subspace {<<: *full_pretraining, pretrain_epochs: 200}
  ncsc: *subspace

tables:
  table3:
    note: Every row has only the paper's steps, optimiser and schedule.
    rows:
      Coo+SetC-V1: {method: demvc}
      Coo+SetC-V2: {method: demvc}
      DEMVC without reseeding: null

methods:
  demvc: &demvc
    settings:
      {steps: 20000, epochs: null, batch_size: 256, turn: 200, stop_at: null, optimiser: adam, rate: 0.001, reseed: false}
  demvc-plain: *demvc
  demvc-coo: *demvc
  demvc-idec: *demvc
  demvc-hpkm: *demvc
  dec: &dec
    settings: {target: all, steps: 20000, batch_size: 256, turn: 140}
  idec: *dec
  dec-da: *dec
  dcn:
    settings: {epochs: 50, steps: 1000000, batch_size: 256, turn: 400, rate: 0.0001, momentum: 0.9}
  kscn:
    settings: {steps: 1000000}
  ncsc:
    settings: {batch_size: 5000, steps: 1000000}
  dcca: &dcca
    settings:
      widths: [1024, 1024, 1024]
      activation: sigmoid
      batch_norm: false
      code: 10
      dropout: 0
      epochs: 100
      steps: 1000000
      batch_size: 800
      rate: 0.001
      one_cycle: false
  dccae: *dcca
  mflvc:
    settings:
      widths: [500, 500, 2000, 512]
      pretrain_steps: 1000000
      steps: 1000000
      batch_size: 256
      rate: 0.0003
      one_cycle: false
      restarts: 100
      match_batch_size: 100000
