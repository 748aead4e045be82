# A table, mailbox or chat export, with a text and an author in each row or message.
name: table
path: ???
