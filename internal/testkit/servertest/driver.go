package servertest

import _ "github.com/jackc/pgx/v5/stdlib" // for [Site.SQL]
