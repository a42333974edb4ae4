"""`pack:untrusted-content`: text from outside may inform an agent, but not choose whom or what it acts on."""
