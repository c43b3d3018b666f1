// Package docs embeds the manual, so that "meshpatch explain" prints the same text.
package docs

import "embed"

// Pages holds the page of each function, and those on configs and on check.
//
//go:embed functions/*.md config.md check.md
var Pages embed.FS
