# Written by `python -m mvcpipe.pipeline.declarations`.
mvcpipe.consensus.estimator.ConsensusMVC: {"uses_gpu": false, "settings": ["encoders", "extra_clusters", "fit_samples", "mixing", "prepare", "proposals", "refiners", "rounds", "view_weights"]}
mvcpipe.papers.autoencoding.Autoencoding: {"uses_gpu": true, "settings": ["pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps"]}
mvcpipe.papers.bmvc.BMVC: {"uses_gpu": false, "settings": ["cluster_weight", "exponent", "n_anchors", "n_bits", "restarts", "ridge", "rounds", "variance_weight"]}
mvcpipe.papers.comic.COMIC: {"uses_gpu": true, "settings": ["agreement", "max_rounds", "n_neighbours", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "spare_vectors", "tolerance"]}
mvcpipe.papers.dcca.DCCA: {"uses_gpu": true, "settings": ["activation", "batch_norm", "batch_size", "code", "dropout", "epochs", "one_cycle", "rate", "restarts", "ridge", "squared", "steps", "weight_decay", "widths"]}
mvcpipe.papers.dccae.DCCAE: {"uses_gpu": true, "settings": ["activation", "batch_norm", "batch_size", "code", "dropout", "epochs", "one_cycle", "rate", "reconstruction", "restarts", "ridge", "squared", "steps", "weight_decay", "widths"]}
mvcpipe.papers.dcn.DCN: {"uses_gpu": true, "settings": ["batch_size", "beta", "epochs", "momentum", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "restarts", "steps", "turn"]}
mvcpipe.papers.dec.DEC: {"uses_gpu": true, "settings": ["batch_size", "momentum", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "restarts", "steps", "target", "tolerance", "turn"]}
mvcpipe.papers.dec_da.DECDA: {"uses_gpu": true, "settings": ["batch_size", "degrees", "momentum", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "restarts", "shift", "steps", "target", "tolerance", "turn"]}
mvcpipe.papers.demvc.DEMVC: {"uses_gpu": true, "settings": ["batch_size", "centres", "decay", "epochs", "gamma", "init", "optimiser", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "reseed", "restarts", "steps", "stop_at", "target", "turn"]}
mvcpipe.papers.dimsc.DiMSC: {"uses_gpu": false, "settings": ["diversity", "smoothness", "sweeps"]}
mvcpipe.papers.hub_clustering.HubClustering: {"uses_gpu": false, "settings": ["max_features", "n_neighbours", "restarts", "variant"]}
mvcpipe.papers.hub_dec.HubDEC: {"uses_gpu": false, "settings": ["balance", "candidates", "hub_space", "max_axes", "max_rounds", "n_components", "n_neighbours", "restarts", "rule", "start"]}
mvcpipe.papers.idec.IDEC: {"uses_gpu": true, "settings": ["batch_size", "gamma", "momentum", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "restarts", "steps", "target", "tolerance", "turn"]}
mvcpipe.papers.kscn.KSCN: {"uses_gpu": true, "settings": ["batch_size", "dimension", "epochs", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "restarts", "steps", "trim", "weight"]}
mvcpipe.papers.lmsc.LMSC: {"uses_gpu": false, "settings": ["max_iterations", "n_latent", "rank_weight", "tolerance"]}
mvcpipe.papers.mflvc.MFLVC: {"uses_gpu": true, "settings": ["batch_size", "epochs", "match_batch_size", "match_epochs", "match_rate", "match_steps", "one_cycle", "pretrain_epochs", "pretrain_steps", "rate", "restarts", "steps", "widths"]}
mvcpipe.papers.ncsc.NCSC: {"uses_gpu": true, "settings": ["batch_size", "block", "classifier_steps", "epochs", "pretrain_batch_size", "pretrain_corruption", "pretrain_epochs", "pretrain_network", "pretrain_optimiser", "pretrain_rate", "pretrain_steps", "rate", "ridge", "steps", "weight"]}
mvcpipe.rivals.careful.CarefulKMeans: {"uses_gpu": false, "settings": ["restarts"]}
mvcpipe.rivals.careful.CarefulSpectral: {"uses_gpu": false, "settings": ["n_neighbours"]}
mvcpipe.rivals.careful.EachView: {"uses_gpu": false, "settings": []}
mvcpipe.rivals.joined.JoinedKMeans: {"uses_gpu": false, "settings": ["max_features", "restarts"]}
mvcpipe.rivals.joined.JoinedSpectral: {"uses_gpu": false, "settings": ["n_neighbours"]}
mvcpipe.rivals.scanpy_leiden.ScanpyLeiden: {"uses_gpu": false, "settings": ["max_features", "n_components", "n_neighbours"]}
mvcpipe.rivals.snf.SNF: {"uses_gpu": false, "settings": ["n_neighbours", "rounds", "width"]}
mvcpipe.rivals.standard.JoinedMixture: {"uses_gpu": false, "settings": ["max_features", "restarts"]}
mvcpipe.rivals.standard.JoinedWard: {"uses_gpu": false, "settings": ["max_features"]}
