from mvcpipe.cli import main

raise SystemExit(main())
