"""Evaluators in the forms that training frameworks expect."""
