"""Tasks read and check a batch of some kind of prediction.

An evaluator's task knows its classes and options in advance: `binary` (with multilabel), `multiclass`, `regression` and
`ranking`. A direct call finds them in its arguments, which `calls` reads.
"""
