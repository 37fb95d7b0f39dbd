"""Tables in; tables, figures and pages out. This package knows no model."""
