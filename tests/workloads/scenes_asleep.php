<?php
// Makes the file "ready", and then sleeps for good under a known chain of calls.

function inner()
{
    touch('ready');
    sleep(3600);
}

function outer()
{
    inner();
}

outer();
