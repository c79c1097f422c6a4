from emgdecomp.cli import main

raise SystemExit(main())
