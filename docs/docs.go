// Package docs embeds the manual, so that "meshpatch explain" prints the same text.
package docs

import "embed"

// Pages holds the page of each function, and those on configs, on check and on its own rules.
//
//go:embed functions/*.md config.md check.md ambient.md idle-filters.md installs.md policies.md upgrades.md
var Pages embed.FS
