// Package istiod has moved to install.
package istiod

// RevisionLabel is install.RevisionLabel.
const RevisionLabel = "istio.io/rev"
