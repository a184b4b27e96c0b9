"""What a subject can be in the output video. Scenes are checked against this before PyTorch is imported."""

# The order is that of the released DomainShuttle embedding. A subject with no stated domain is "other".
DOMAINS = ("human", "object", "fantasy", "background", "other")
