<?php
// Included over and over by scenes.php.
return (function () { return hot(1000) + 1; })() + 1;
