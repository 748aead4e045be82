# A directory of AUTHOR/work.txt or Author_Title.txt, cut into passages and split by work.
name: documents
path: ???
test_size: 0
