# Public multi-view data sets. `address` is a base URL pinned to a commit; `files` gives each file's SHA-256.
# `labels` names a file or a column, and `annotations` a file; all other files hold views. Without `labels`,
# the class labels are in the view file. `n_clusters` is the number of classes.
# The benchmark suite is every entry without `suite: false`.

100leaves:
  topic: leaf shapes
  credit: Mallah, Cope and Orwell
  n_clusters: 100
  address: https://raw.githubusercontent.com/cshaowang/gmc/bceab2fe2c3c9aab0d5bf2dcce2ee255a53560c9/Dataset/
  files:
    100leaves.mat: 75dcd8873c074d4a61b05cb495c072712628fdc51f58db06512bc5bcf7831ef7
BBCSport:
  topic: text
  credit: Greene and Cunningham
  n_clusters: 5
  address: https://raw.githubusercontent.com/cshaowang/gmc/bceab2fe2c3c9aab0d5bf2dcce2ee255a53560c9/Dataset/
  files:
    BBCSport.mat: 73d5afadcc4d32f35ce85174af900a9ddb227e383ee163a192b4ee9f6c3d74fe
NGs:
  topic: text
  credit: Lang; Hussain et al.
  n_clusters: 5
  address: https://raw.githubusercontent.com/cshaowang/gmc/bceab2fe2c3c9aab0d5bf2dcce2ee255a53560c9/Dataset/
  files:
    NGs.mat: 9af539d5d9608bebe7d7ed97290571464f7dc51e7ab6a2c8d35d7eb13c3f7f0d
WebKB-203:
  topic: text
  credit: Craven et al.
  n_clusters: 4
  address: https://raw.githubusercontent.com/cshaowang/gmc/bceab2fe2c3c9aab0d5bf2dcce2ee255a53560c9/Dataset/
  files:
    WebKB.mat: dda84f719e55a0010635df20c009e899f5dd1893682060762efeecb91cfeb36a
Handwritten:
  topic: image features
  credit: Duin et al. (UCI)
  n_clusters: 10
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    Handwritten.mat: 6092a69891afa22785bffd5a4348f52d49a764aa5d40751ec2c4dc0f6ed48a44
UCI:
  topic: image features
  credit: Duin et al. (UCI)
  n_clusters: 10
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    UCI.mat: cc3d2baf0740b8f61c39dc8629f4ecfffb62a47a67092fbf0c4e5b3d6d5fdc93
ACM:
  topic: words and graphs
  credit: Wang et al. 2019
  n_clusters: 3
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    ACM.mat: 026829f1ca80cae76c0298b2cd135dc851b9dfcf927a9550f0db543b9ecfbd89
Cora:
  topic: words and graphs
  credit: McCallum et al.
  n_clusters: 7
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    Cora.mat: 6c7ad492ef75f94035eec3bb374cd12c1f56e26db6b7ebcbf873e5863686336f
MNIST-4:
  topic: image features
  credit: LeCun and Cortes
  n_clusters: 4
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    MNIST-4.mat: 7dbb45040d6ecd41f68f6076efeabe78b466721894dde382b9a258ce10b22502
Movies:
  topic: keywords and actors
  credit: Bisson and Grimal
  n_clusters: 17
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    Movies.mat: 7922e27da06361c0d74b5dd6477e6485d1f73a96cf0164e280e5b38864ffcbad
Prokaryotic:
  topic: genomes and text
  credit: Brbic et al.
  n_clusters: 4
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    Prokaryotic.mat: 20471598a8c819fb35e94f102cda4300a3b4f2cd185d3cbe0ea06e0349a7ed7c
ProteinFold:
  topic: protein features
  credit: Damoulas and Girolami
  n_clusters: 27
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    ProteinFold.mat: 07522212f7fab626684ab07b030b47902a5ae75d1b4215ec947e919dcfe05dcf
Reuters-1200:
  topic: text
  credit: Amini, Usunier and Goutte
  n_clusters: 6
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    Reuters-1200.mat: cf549b72a66d7418a639a940899993c052bab9ec868fd493451cf85cd0d81d14
Wikipedia:
  topic: images and text
  credit: Rasiwasia et al.
  n_clusters: 10
  address: https://raw.githubusercontent.com/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d/
  files:
    Wikipedia.mat: 6eed8527704611dff921243d86dbec5621312b8c6636086ae3677508b5d3cb03
Scene-15:
  topic: image features
  credit: Lazebnik et al.
  n_clusters: 15
  address: https://raw.githubusercontent.com/XLearning-SCU/2021-CVPR-Completer/ad37110046234341dab63b0ed0c862680a69e27a/data/
  files:
    Scene-15.mat: ec33b5e1f53eea04ccacc8b7bdfc6091ed490b04214eb41fd83c05a0a173221f
BDGP:
  topic: images and text
  credit: Berkeley Drosophila Genome Project; Cai et al.
  n_clusters: 5
  address: https://raw.githubusercontent.com/scutbioinformatics/CELT/3a66b240d7957e7b6dfbe52ba26d0f41f55255a7/
  files:
    BDGP.mat: dd53d29ad7cfd3adf4caf5203f51387b97981d60cd427798acfe1f2481363e11
CCV:
  topic: video features
  credit: Jiang et al. 2011
  n_clusters: 20
  address: https://raw.githubusercontent.com/UeharaSetsuYu/Multi-view-Datasets/03e5a826bd0659e1e5dab71864c81b589fe12f05/
  files:
    CCV.mat: 1a18848a34c5d6d6f054c24cfbda7a9936ff1ca5060e2b9cc7022a9a8c6a415a
EYaleB10:
  topic: face features
  credit: Georghiades et al.
  n_clusters: 10
  address: https://raw.githubusercontent.com/bingly/RCMSC/96a2c30f1795b6cbfaced99916752ba0346287b2/datasets/
  files:
    EYaleB10.mat: aedab84302df4ad7b4effabc5dc9bca576d6a3d7be339b94e3321ecbfce9866f
Hdigit:
  topic: digits, paired by class
  credit: LeCun and Cortes; Hull
  n_clusters: 10
  address: https://raw.githubusercontent.com/ZihanFang11/MultiviewOMix_ACMMM2025/b2796f0694b258dfcb3afbbd69698153756ad11c/data/
  files:
    Hdigit.mat: e1dbd0f77d3050039be50cb81afc9af991e491acc80de7056e23fde0f9d34ce6
Cornell:
  topic: words and graphs
  credit: Craven et al.
  n_clusters: 5
  address: https://raw.githubusercontent.com/032004129xuzhiyong/ASGCN/e802816091be551828fb2d49ea922567d2d0a25b/data/
  files:
    WebKB_cornell.mat: cb315127f36f7370787798f9f4467ad83af1e917f512caf1ee1953c772837b2f
ALOI-10:
  topic: image features
  credit: Geusebroek et al.
  n_clusters: 10
  address: https://raw.githubusercontent.com/AllminerLab/Code-for-UIMC-master/c6b06be146850db6b56ee713e0359e6aa73175a6/data/
  files:
    ALOI.mat: 1f5e540e0a83a6548cd9a25d99f619189861f737dd60bcbdfffbca9b69b964f1
Dermatology:
  topic: clinical
  credit: Ilter and Guvenir (UCI)
  n_clusters: 6
  address: https://raw.githubusercontent.com/Tracesource/RCAGL/f7947ce721c4252950ea747955888a1297aa1c3f/datasets/
  files:
    Dermatology.mat: 9a4e35485b5f0c99eb5175415144ac84baf2db0741d25a3c5290f86b7b0c1b7e
COREAD:
  topic: bulk omics
  credit: TCGA; labels by Guinney et al.
  n_clusters: 2
  address: https://raw.githubusercontent.com/compgenomr/compGenomRData/24484cb77631e1123ead6c329b9d62c160e600c6/inst/extdata/multi-omics/
  files:
    COREAD_CMS13_gex.csv: d22b9fe82b54216c490e1a4a2abec0cca887288b1c5526be1e94307cff49aad0
    COREAD_CMS13_muts.csv: e04cbfaea3fe68c650c0ff41cf279cd4a6d1c219b9fff44fef22fe98302b1790
    COREAD_CMS13_cnv.csv: 1a3ae8ad78c30b65fe575868560c7a6a79b6f4f4d5a08857d33d9c76fe744a6b
    COREAD_CMS13_subtypes.csv: 111f51e85e0f0d3225ffe2d2b6052c8cb2fc89c006079c7e9fc9616825255689
  annotations: COREAD_CMS13_subtypes.csv
  labels: cms_label
TCGA-BRCA:
  topic: bulk omics
  credit: TCGA; prepared by BioNeuralNet
  n_clusters: 5
  address: https://raw.githubusercontent.com/UCD-BDLab/BioNeuralNet/3024bf02d6c68096ea3d9c6b0404ba0ba044a75b/bioneuralnet/datasets/brca/
  files:
    rna.csv: 1631ef3ae031055593502df49c689947cf4bf625b0ae2da22731c38c06e7b822
    methylation.csv: e969912dd9ec26b909bbdec168e1f406ec9795665540921042a26b8dfa3f0118
    mirna.csv: fceb0f11a5ca4910f92c33d5e3e41d64757a7ed20fe4b38a29a5ad02e4d69982
    target.csv: 0e3877686bb5ee0bb820d0913dc33181999e28dac757f4c4018eeb82786cb978
    clinical.csv: 09d0e3867ec5b16a96ea48f1df88b33fd90720ecbabf5f54463b6576cfde52fe
  labels: target.csv
  annotations: clinical.csv
nutrimouse:
  topic: bulk omics
  credit: Martin et al. 2007
  n_clusters: 5
  address: https://raw.githubusercontent.com/mvlearn/mvlearn/003dccea563926fca5d957f5bbf39c1494acfe94/mvlearn/datasets/nutrimouse/
  files:
    gene.csv: a06b350192e12300d50d024328125670470a77996f20d6d339ee3d3264a08c7d
    lipid.csv: 91c302db9c54d520bf0212df92fe8c1f65b2d6e612c6d120de80cb4359324a05
    diet.csv: 7b74c89740ce61d1a9d8f31244ac450db56510a225f2309da4da02a09c0f79e6
    genotype.csv: d504178dbfb1fd9dd48731b3c65bce7d3b1dc45911c953df63c9d96fe1d76c0f
  labels: diet.csv
  annotations: genotype.csv
scGEM:
  topic: single cells
  credit: Cheow et al. 2016
  n_clusters: 5
  address: https://raw.githubusercontent.com/caokai1073/Pamona/44322c487eb907cf021d5ee7bd1a3ff3f124c14b/scGEM/
  files:
    Cheow_expression.csv: d8c70674987642aa84ff9e2be52d6eec4fd04717dcae4aed3388cda292a1afe9
    Cheow_methylation.csv: 2acdffd573074ae1ac18279f84c215d7bef40963494c06618708037d2143ba43
    rna_label.txt: 348b88a15d72e75ccf15129fddbdd86be9a486b3ad579bc192ed2118ecc918f3
  labels: rna_label.txt
SNARE-cellmix:
  topic: single cells
  credit: Chen, Lake and Zhang 2019
  n_clusters: 4
  address: https://raw.githubusercontent.com/rsinghlab/SCOT/14649be6e14017dcfe7ba619091b33d1df55f6a9/data/SNARE/
  files:
    SNAREseq_rna_feat.npy: a8a2c2bbfc036dea5b350d01dd2180b93bb3b1c0008bed49493080348da96a9b
    SNAREseq_atac_feat.npy: 80d685b6517c100a7fd612846ad38209b64ed9caf095d1630af5a1d7797bd79c
    SNAREseq_rna_types.txt: 3697fe94aee8b0ed2fad49c10c3226b757cedd8046a5cc0b10d0a845ad540a1d
  labels: SNAREseq_rna_types.txt
PBMC-CITE:
  topic: single cells
  credit: 10x Genomics; prepared by Lin et al. 2022
  n_clusters: 7
  address: https://raw.githubusercontent.com/xianglin226/scMDC/5f354593220d3e583fdc44dd019f55b5e090bff3/datasets/
  files:
    10XPBMC_filtered_1000G.H5: 44eba814cf417e3154790c6867405e73825aec986ca7191fdb96ef90a0165bf7
CITE-seq-demo:
  topic: single cells
  credit: Stoeckius et al. 2017; prepared by scConvert
  n_clusters: 9
  suite: false
  address: https://raw.githubusercontent.com/mianaz/scConvert/affccffc9c0565f01217dfe1affe0752074bb9ed/inst/extdata/
  files:
    citeseq_demo.h5mu: 2fbac70aa50d637f9b2b07019cfbfcec67076e37aea3230c8cea698af28c48cb
  labels: protein_annotations
