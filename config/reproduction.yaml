# The two papers' data sets, methods, tables and figures. Always loaded, after config.yaml.
datasets:
  noisy-rotating: {recipe: noisy_rotating, sources: [mnist], n_clusters: 10}
  mnist-usps: {recipe: mnist_usps, sources: [mnist, usps], n_clusters: 10}
  mnist-usps-published: {recipe: published_pairs, sources: [mnist-usps-published], n_clusters: 10}
  mnist-1v: {recipe: same_class, sources: [mnist], options: {source: mnist, views: 1}, n_clusters: 10}
  mnist-2v: {recipe: same_class, sources: [mnist], options: {source: mnist, views: 2}, n_clusters: 10}
  mnist-3v: {recipe: same_class, sources: [mnist], options: {source: mnist, views: 3}, n_clusters: 10}
  fashion-1v: {recipe: same_class, sources: [fashion], options: {source: fashion, views: 1}, n_clusters: 10}
  fashion-2v: {recipe: same_class, sources: [fashion], options: {source: fashion, views: 2}, n_clusters: 10}
  fashion-3v: {recipe: same_class, sources: [fashion], options: {source: fashion, views: 3}, n_clusters: 10}
  fashion-3v-train:
    {recipe: distinct_images, sources: [fashion], options: {source: fashion, views: 3, per_class: 1000}, n_clusters: 10}
  usps-1v: {recipe: same_class, sources: [usps], options: {source: usps, views: 1, split: all}, n_clusters: 10}

pretrainings:
  conv: {}
  dense:
    {pretrain_network: dense, pretrain_corruption: dropout, pretrain_epochs: 100, pretrain_steps: 600, pretrain_batch_size: 256}
  warped: {pretrain_corruption: warp, pretrain_epochs: 25, pretrain_steps: 3500}
  kscn: {pretrain_network: kscn, pretrain_steps: 3000}
  ncsc: {pretrain_network: ncsc, pretrain_steps: 3000}

methods:
  demvc: {class: demvc, pretraining: conv}
  demvc-plain: {class: demvc, pretraining: conv, settings: {reseed: false}}
  demvc-coo: {class: demvc, pretraining: conv, settings: {reseed: false, centres: own}}
  demvc-idec: {class: demvc, pretraining: conv, settings: {reseed: false, centres: own, target: own}}
  demvc-hpkm: {class: demvc, pretraining: conv, settings: {init: hpkm}}
  hub-dec: {class: hub-dec}
  dcca: {class: dcca}
  dccae: {class: dccae}
  dimsc: {class: dimsc}
  lmsc: {class: lmsc}
  bmvc: {class: bmvc}
  comic: {class: comic}
  dec: {class: dec, pretraining: dense}
  idec: {class: idec, pretraining: conv}
  dcn: {class: dcn, pretraining: dense}
  dec-da: {class: dec-da, pretraining: warped}
  kscn: {class: kscn, pretraining: kscn}
  ncsc: {class: ncsc, pretraining: ncsc}
  mflvc: {class: mflvc}

tables:
  table1:
    title: Multi-view methods on two-view digits
    note: &reseeding_note
      DEMVC reseeds near-empty clusters, a step that its paper lacks, unless the schedule is `paper`.
    datasets: [noisy-rotating, mnist-usps-published]
    rows:
      DCCA: {method: dcca}
      DCCAE: {method: dccae}
      DiMSC: {method: dimsc}
      LMSC: {method: lmsc}
      BMVC: {method: bmvc}
      COMIC+SC: {method: comic}
      DEMVC-V1: {method: demvc, view: 1}
      DEMVC-V2: {method: demvc, view: 2}
      DEMVC: {method: demvc}
      hub-DEC (linear): {method: hub-dec}
      MFLVC: {method: mflvc}
      consensus: {method: consensus}
  table2:
    title: One view against several
    note: *reseeding_note
    datasets: [mnist-1v, fashion-1v, mnist-2v, fashion-2v, mnist-3v, fashion-3v]
    rows:
      DEC: {method: dec, datasets: &single_view [mnist-1v, fashion-1v]}
      IDEC: {method: idec, datasets: *single_view}
      DCN: {method: dcn, datasets: *single_view}
      DEC-DA: {method: dec-da, datasets: *single_view}
      k-SCN: {method: kscn, datasets: *single_view}
      NCSC: {method: ncsc, datasets: *single_view}
      DEMVC: {method: demvc, datasets: &multi_view [mnist-2v, fashion-2v, mnist-3v, fashion-3v]}
      hub-DEC (linear): {method: hub-dec}
      MFLVC: {method: mflvc, datasets: *multi_view}
      consensus: {method: consensus}
  table3:
    title: The parts of DEMVC
    note:
      The row DEMVC reseeds near-empty clusters, a step that the paper lacks and that uses no labels. The rows
      above it have only the paper's steps. All of these share one pretraining, optimiser (Muon) and schedule.
    datasets: &paper_datasets [noisy-rotating, mnist-usps-published, mnist-2v, fashion-2v]
    rows:
      IDEC-V1: {method: demvc-idec, view: 1}
      IDEC-V2: {method: demvc-idec, view: 2}
      Coo-V1: {method: demvc-coo, view: 1}
      Coo-V2: {method: demvc-coo, view: 2}
      Coo+SetC-V1: {method: demvc-plain, view: 1}
      Coo+SetC-V2: {method: demvc-plain, view: 2}
      DEMVC without reseeding: {method: demvc-plain}
      DEMVC: {method: demvc}
      consensus: {method: consensus}
  one_view:
    title: The single-view methods of Table 2
    datasets: [mnist-1v]
    rows:
      DEC: {method: dec}
      IDEC: {method: idec}
      DCN: {method: dcn}
      DEC-DA: {method: dec-da}
      k-SCN: {method: kscn}
      NCSC: {method: ncsc}
      careful k-means: {method: careful-kmeans}
  two_views:
    title: The baselines of Table 1
    datasets: [noisy-rotating, mnist-usps-published]
    rows:
      DCCA: {method: dcca}
      DCCAE: {method: dccae}
      DiMSC: {method: dimsc}
      LMSC: {method: lmsc}
      BMVC: {method: bmvc}
      COMIC+SC: {method: comic}
      hub-DEC (linear): {method: hub-dec}
      MFLVC: {method: mflvc}
      careful k-means: {method: careful-kmeans}
  demvc:
    title: DEMVC on each two-view set
    note: *reseeding_note
    detailed: true
    datasets: [noisy-rotating, mnist-usps-published, mnist-usps, mnist-2v, fashion-2v]
    rows:
      DEMVC: {method: demvc}
      careful k-means: {method: careful-kmeans}
  demvc_start:
    title: DEMVC's centres started by k-means and by HPKM
    datasets: [mnist-usps]
    rows:
      DEMVC: {method: demvc}
      DEMVC, HPKM start: {method: demvc-hpkm}

hub_experiment:
  datasets: null
  seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  settings: {}

figures:
  figure4:
    draw: reconstructions
    caption: Input images, and their reconstructions by DEMVC's decoders after fine-tuning.
    datasets: [noisy-rotating, fashion-2v]
    methods: {DEMVC: demvc}
  figure5:
    draw: maps
    caption: t-SNE of DEMVC's embeddings, coloured by true class.
    datasets: *paper_datasets
    methods: {DEMVC: demvc}
  figure6:
    draw: curves
    caption: Each view's NMI during fine-tuning, for the three ablations of DEMVC.
    datasets: *paper_datasets
    methods: {IDEC: demvc-idec, Coo: demvc-coo, Coo+SetC: demvc-plain}
  compute:
    draw: compute
    caption: Accuracy against CPU time, pretraining included.
    tables: [table1, table2]
  hub_dec:
    draw: hub_starts
    caption: The linear DEC with k-means and hub initialisation, compared with simpler methods.
    tables: [hub_dec]

# Checksums are SHA-256: of a .gz file's decompressed content, and of any other file's bytes.
sources:
  mnist:
    addresses:
      - https://ossci-datasets.s3.amazonaws.com/mnist/
      - https://storage.googleapis.com/cvdf-datasets/mnist/
    files:
      t10k-images-idx3-ubyte.gz: 0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7
      t10k-labels-idx1-ubyte.gz: ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2
      train-images-idx3-ubyte.gz: ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db
      train-labels-idx1-ubyte.gz: 65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5
  fashion:
    addresses:
      - https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/
      - http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/
    files:
      t10k-images-idx3-ubyte.gz: 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
      t10k-labels-idx1-ubyte.gz: 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
      train-images-idx3-ubyte.gz: c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
      train-labels-idx1-ubyte.gz: bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
  usps:
    addresses:
      - https://hastie.su.domains/ElemStatLearn/datasets/
      - https://web.stanford.edu/~hastie/ElemStatLearn/datasets/
    files:
      zip.test.gz: 6bde17b4f1cd68e0630cd2751d6495b5795d9165ab2dc4a0be8b7002b732f4cc
      zip.train.gz: abc9f5c75b997cabe66b5d01727d5a681c69298e1641a8d37b55433a52129dc0
  mnist-usps-published:
    addresses:
      - https://raw.githubusercontent.com/SubmissionsIn/DEMVC/30742837c09e1902f5959ac530a09275f6a51daa/data/
    files:
      2V_MNIST_USPS.zip: 2af016a2ccb3493cc2733826e120459b175dfc1476917de3fc65aff6aaa91790
