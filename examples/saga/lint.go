//go:build ruleguard

package main

import _ "github.com/quasilyte/go-ruleguard/dsl" // for the linter's rule in e2e/layout
