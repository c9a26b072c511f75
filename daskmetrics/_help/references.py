"""Publications, each under the words that cite it in a docstring."""

import re
import textwrap

_BIBLIOGRAPHY = """
Arganda-Carreras et al. (2015)
    Arganda-Carreras, I., Turaga, S. C., Berger, D. R. et al. (2015). Crowdsourcing the
    creation of image segmentation algorithms for connectomics. Frontiers in Neuroanatomy 9,
    142.
Bagga and Baldwin (1998)
    Bagga, A. and Baldwin, B. (1998). Entity-based cross-document coreferencing using the
    vector space model. Proceedings of COLING-ACL, 79–85.
Ball and Hall (1965)
    Ball, G. H. and Hall, D. J. (1965). ISODATA, a novel method of data analysis and pattern
    classification. Technical report, Stanford Research Institute.
Banfield and Raftery (1993)
    Banfield, J. D. and Raftery, A. E. (1993). Model-based Gaussian and non-Gaussian
    clustering. Biometrics 49, 803–821.
Büttner et al. (2019)
    Büttner, M., Miao, Z., Wolf, F. A., Teichmann, S. A. and Theis, F. J. (2019). A test
    metric for assessing single-cell RNA-seq batch correction. Nature Methods 16, 43–49.
Caicedo et al. (2019)
    Caicedo, J. C., Goodman, A., Karhohs, K. W. et al. (2019). Nucleus segmentation across
    imaging experiments: the 2018 Data Science Bowl. Nature Methods 16, 1247–1253.
Caliński and Harabasz (1974)
    Caliński, T. and Harabasz, J. (1974). A dendrite method for cluster analysis.
    Communications in Statistics 3, 1–27.
Davies and Bouldin (1979)
    Davies, D. L. and Bouldin, D. W. (1979). A cluster separation measure. IEEE Transactions
    on Pattern Analysis and Machine Intelligence 1, 224–227.
Dice (1945)
    Dice, L. R. (1945). Measures of the amount of ecologic association between species.
    Ecology 26, 297–302.
Dunn (1974)
    Dunn, J. C. (1974). Well-separated clusters and optimal fuzzy partitions. Journal of
    Cybernetics 4, 95–104.
Fowlkes and Mallows (1983)
    Fowlkes, E. B. and Mallows, C. L. (1983). A method for comparing two hierarchical
    clusterings. Journal of the American Statistical Association 78, 553–569.
Friedman and Rubin (1967)
    Friedman, H. P. and Rubin, J. (1967). On some invariant criteria for grouping data.
    Journal of the American Statistical Association 62, 1159–1178.
Gagolewski (2025)
    Gagolewski, M. (2025). Normalised clustering accuracy: an asymmetric external cluster
    validity measure. Journal of Classification 42, 2–30.
Gagolewski et al. (2021)
    Gagolewski, M., Bartoszuk, M. and Cena, A. (2021). Are cluster validity measures
    (in)valid? Information Sciences 581, 620–636.
Hartigan (1975)
    Hartigan, J. A. (1975). Clustering Algorithms. Wiley.
Hubert and Arabie (1985)
    Hubert, L. and Arabie, P. (1985). Comparing partitions. Journal of Classification 2,
    193–218.
Hubert and Schultz (1976)
    Hubert, L. and Schultz, J. (1976). Quadratic assignment as a general data analysis
    strategy. British Journal of Mathematical and Statistical Psychology 29, 190–241.
Jaccard (1901)
    Jaccard, P. (1901). Étude comparative de la distribution florale dans une portion des
    Alpes et du Jura. Bulletin de la Société Vaudoise des Sciences Naturelles 37, 547–579.
Kirillov et al. (2019)
    Kirillov, A., He, K., Girshick, R., Rother, C. and Dollár, P. (2019). Panoptic
    segmentation. IEEE/CVF Conference on Computer Vision and Pattern Recognition.
Korsunsky et al. (2019)
    Korsunsky, I., Millard, N., Fan, J. et al. (2019). Fast, sensitive and accurate
    integration of single-cell data with Harmony. Nature Methods 16, 1289–1296.
Kulczyński (1927)
    Kulczyński, S. (1927). Die Pflanzenassoziationen der Pieninen. Bulletin International de
    l'Académie Polonaise des Sciences et des Lettres, Série B, Supplément II, 57–203.
Luecken et al. (2022)
    Luecken, M. D., Büttner, M., Chaichoompu, K. et al. (2022). Benchmarking atlas-level
    data integration in single-cell genomics. Nature Methods 19, 41–50.
MacQueen (1967)
    MacQueen, J. (1967). Some methods for classification and analysis of multivariate
    observations. Fifth Berkeley Symposium on Mathematical Statistics and Probability 1,
    281–297.
Marriott (1971)
    Marriott, F. H. C. (1971). Practical problems in a method of cluster analysis.
    Biometrics 27, 501–514.
McNemar (1947)
    McNemar, Q. (1947). Note on the sampling error of the difference between correlated
    proportions or percentages. Psychometrika 12, 153–157.
Meilă (2007)
    Meilă, M. (2007). Comparing clusterings: an information based distance. Journal of
    Multivariate Analysis 98, 873–895.
Meilă and Heckerman (2001)
    Meilă, M. and Heckerman, D. (2001). An experimental comparison of model-based clustering
    methods. Machine Learning 42, 9–29.
Moulavi et al. (2014)
    Moulavi, D., Jaskowiak, P. A., Campello, R. J. G. B., Zimek, A. and Sander, J. (2014).
    Density-based clustering validation. SIAM International Conference on Data Mining,
    839–847.
Newman and Girvan (2004)
    Newman, M. E. J. and Girvan, M. (2004). Finding and evaluating community structure in
    networks. Physical Review E 69, 026113.
Pearson (1904)
    Pearson, K. (1904). On the theory of contingency and its relation to association and
    normal correlation. Drapers' Company Research Memoirs, Biometric Series I.
Rand (1971)
    Rand, W. M. (1971). Objective criteria for the evaluation of clustering methods. Journal
    of the American Statistical Association 66, 846–850.
Rautenstrauch and Ohler (2025)
    Rautenstrauch, P. and Ohler, U. (2025). Shortcomings of silhouette in single-cell
    integration benchmarking. Nature Biotechnology.
Rezaei and Fränti (2016)
    Rezaei, M. and Fränti, P. (2016). Set matching measures for external cluster validity.
    IEEE Transactions on Knowledge and Data Engineering 28, 2173–2186.
Rogers and Tanimoto (1960)
    Rogers, D. J. and Tanimoto, T. T. (1960). A computer program for classifying plants.
    Science 132, 1115–1118.
Rosenberg and Hirschberg (2007)
    Rosenberg, A. and Hirschberg, J. (2007). V-measure: a conditional entropy-based external
    cluster evaluation measure. Proceedings of EMNLP-CoNLL, 410–420.
Rousseeuw (1987)
    Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and
    validation of cluster analysis. Journal of Computational and Applied Mathematics 20,
    53–65.
Russell and Rao (1940)
    Russell, P. F. and Rao, T. R. (1940). On habitat and association of species of
    anopheline larvae in south-eastern Madras. Journal of the Malaria Institute of India 3,
    153–178.
Schmidt et al. (2018)
    Schmidt, U., Weigert, M., Broaddus, C. and Myers, G. (2018). Cell detection with
    star-convex polygons. Medical Image Computing and Computer Assisted Intervention,
    265–273.
Scott and Symons (1971)
    Scott, A. J. and Symons, M. J. (1971). Clustering methods based on likelihood ratio
    criteria. Biometrics 27, 387–397.
Shannon (1948)
    Shannon, C. E. (1948). A mathematical theory of communication. Bell System Technical
    Journal 27, 379–423 and 623–656.
Sharma (1996)
    Sharma, S. (1996). Applied Multivariate Techniques. Wiley.
Sokal and Sneath (1963)
    Sokal, R. R. and Sneath, P. H. A. (1963). Principles of Numerical Taxonomy. W. H.
    Freeman.
Strehl and Ghosh (2002)
    Strehl, A. and Ghosh, J. (2002). Cluster ensembles: a knowledge reuse framework for
    combining multiple partitions. Journal of Machine Learning Research 3, 583–617.
Thieu (2024)
    Thieu, N. V. (2024). PerMetrics: a framework of performance metrics for machine learning
    models. Journal of Open Source Software 9, 6143.
van Rijsbergen (1979)
    van Rijsbergen, C. J. (1979). Information Retrieval, 2nd edition. Butterworths.
Vinh, Epps and Bailey (2010)
    Vinh, N. X., Epps, J. and Bailey, J. (2010). Information theoretic measures for
    clusterings comparison: variants, properties, normalization and correction for chance.
    Journal of Machine Learning Research 11, 2837–2854.
Wallace (1983)
    Wallace, D. L. (1983). A method for comparing two hierarchical clusterings: comment.
    Journal of the American Statistical Association 78, 569–576.
Xie and Beni (1991)
    Xie, X. L. and Beni, G. (1991). A validity measure for fuzzy clustering. IEEE
    Transactions on Pattern Analysis and Machine Intelligence 13, 841–847.
Yule (1912)
    Yule, G. U. (1912). On the methods of measuring association between two attributes.
    Journal of the Royal Statistical Society 75, 579–652.
Zhao and Karypis (2001)
    Zhao, Y. and Karypis, G. (2001). Criterion functions for document clustering:
    experiments and analysis. Technical report 01-40, University of Minnesota.
"""

PUBLICATIONS = {
    citation: textwrap.dedent(entry).strip()
    for citation, entry in re.findall(r"^(\S.*)\n((?: .*\n)+)", _BIBLIOGRAPHY, re.MULTILINE)
}


def cited_in(text: str) -> list[str]:
    text = " ".join(text.split())
    return [entry for citation, entry in PUBLICATIONS.items() if citation in text]
