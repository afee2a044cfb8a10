"""Reading clinical text: sections, sentences, assertion, vocabularies and mentions."""
