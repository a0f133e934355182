"""One policy for every runtime: a role and a tool call give allow, or deny with a reason."""
