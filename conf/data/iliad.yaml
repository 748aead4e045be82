# Three translations of the Iliad, downloaded once or read from the directory in ILIAD_CLS_DATA.
name: iliad
url: https://storage.googleapis.com/download.tensorflow.org/data/illiad/
test_size: 5000
