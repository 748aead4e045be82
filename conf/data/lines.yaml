# A directory with one AUTHOR.txt an author, and one example a line.
name: lines
path: ???
